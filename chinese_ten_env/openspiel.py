"""Chinese Ten as an OpenSpiel game, which importing this registers, and adapters for agents.

A game is one deal, with a chance node for each card that is dealt or flipped. The table is dealt
first, then each hand, then any bottom card that the last seat is shown. Within each part the
cards come in rising order, so that one deal has one history.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from math import comb
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

try:
    import pyspiel
    from open_spiel.python import policy
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "This needs the 'openspiel' extra. In the project's folder, run: "
        'pip install ".[openspiel]"'
    ) from error

from .core.cards import DECK, DECK_SIZE, card_names, from_bits, to_bits
from .core.errors import InputError, brief
from .core.observations import mask_array, observation_array
from .core.rules import MAX_PLAYERS, CompleteRules, Rules, resolve_rules, tables_kept
from .core.seeding import checked_seed, draw_cards, episode_ids
from .core.setups import deal_deck, make_setup
from .core.view import View, moves_of
from .engine.calls import lay_one, legal_one
from .engine.layout import OBSERVATION_SIZE
from .engine.matching import best_match
from .engine.sampling import sample_rows
from .engine.state import NO_CARD, NOBODY, STATE, Array
from .sim.agents import Agent, Seeds, ask, checked_agent, takes_episodes
from .sim.array import GameArray
from .sim.batch import sample_game
from .sim.game import Game

__all__ = ["AgentBot", "AgentPolicy", "PolicyAgent"]

_MAX_TABULATED_DECK = 8
# An agent that plays the same card for this many seeds counts as deterministic.
_SEEDS_COMPARED = 8

CHANCE, OVER = -1, -4
"""OpenSpiel's player ids for a chance node and a terminal one."""

_DEFAULTS: dict[str, Any] = {"players": 2, "rules": "standard", "auto_capture": False}

GAME_TYPE = pyspiel.GameType(
    short_name="chinese_ten",
    long_name="Chinese Ten",
    dynamics=pyspiel.GameType.Dynamics.SEQUENTIAL,
    chance_mode=pyspiel.GameType.ChanceMode.EXPLICIT_STOCHASTIC,
    information=pyspiel.GameType.Information.IMPERFECT_INFORMATION,
    utility=pyspiel.GameType.Utility.ZERO_SUM,
    reward_model=pyspiel.GameType.RewardModel.TERMINAL,
    max_num_players=MAX_PLAYERS,
    min_num_players=2,
    provides_information_state_string=True,
    provides_information_state_tensor=True,
    provides_observation_string=True,
    provides_observation_tensor=True,
    parameter_specification=_DEFAULTS,
)


class StepwiseDeal:
    """A deal at one node of the game tree. It is immutable, so copies of a state share it."""

    def __init__(
        self, rules: CompleteRules, setups: Array, dealt: tuple[int, ...] = (), games: Any = None
    ) -> None:
        self.rules, self.setups, self.dealt, self.games = rules, setups, dealt, games
        self.player, self.awaits_pick = CHANCE, False
        if games is not None:
            mover, self.awaits_pick = games["mover"].item(), games["pending"].item() != NO_CARD
            if self.awaits_pick or games["lays"].item() % 2 == 0:
                self.player = OVER if mover == NOBODY else mover

    def __deepcopy__(self, _: object) -> Self:
        return self

    @property
    def game(self) -> Game:
        """Valid once the cards are dealt."""
        return Game._of(self.games, self.setups, self.rules)

    @property
    def has_choices_left(self) -> bool:
        """False once each hand is down to one card, unless there may be picks."""
        if self.games is None or not self.setups["auto_capture"].item():
            return self.player != OVER
        return any(len(hand) > 1 for hand in self.game.hands)

    @property
    def parts(self) -> list[tuple[int, int]]:
        """Where the table, each hand and the bottom card start and end in `dealt`."""
        rules = self.rules
        sizes = [rules.table_size, *[rules.hand_size] * rules.players, int(rules.bottom_card)]
        return list(pairwise(accumulate(sizes, initial=0)))

    @cached_property
    def options(self) -> dict[int, int]:
        """The cards that may come next, lowest first. For chance, each with its weight."""
        if self.games is None:
            return {card: ways for card, ways in self._ways_to_deal().items() if ways}
        if self.player != CHANCE:
            return dict.fromkeys(map(int, from_bits(legal_one(self.games, self.setups))), 1)
        flips = self.games["lays"].item() // 2
        stock = self.games["deck"][0, flips : self.rules.stock_size].tolist()
        if self.rules.bottom_card and len(stock) > 1:
            stock.pop()  # It was dealt already, and comes last.
        return dict.fromkeys(sorted(stock), 1)

    def after(self, card: int) -> "StepwiseDeal":
        if card not in self.options:
            raise InputError(f"{card} is not a legal action here. Choose from legal_actions().")
        rules, dealt, games = self.rules, self.dealt, None
        if self.games is not None:
            games = np.frombuffer(bytearray(self.games.tobytes()), STATE)
            lay_one(games, self.setups, card)
        elif len(dealt := (*dealt, card)) == self.parts[-1][1]:
            table, held = rules.table_size, rules.table_size + rules.stock_size
            stock = [*sorted(set(rules.deck) - set(dealt)), *dealt[held:]]
            games = np.zeros(1, STATE)
            games["forfeiter"] = NOBODY
            deal_deck(games, self.setups, [*stock, *dealt[table:held], *dealt[:table]])
        return StepwiseDeal(rules, self.setups, dealt, games)

    def _ways_to_deal(self) -> dict[int, int]:
        """For each card, the ways to complete its part with higher cards."""
        start, end = next(part for part in self.parts if part[1] > len(self.dealt))
        part, more = [DECK[card] for card in self.dealt[start:]], end - len(self.dealt) - 1
        free = [c for c in self.rules.deck if c not in self.dealt and c > max(part, default=-1)]
        if self.rules.redeal and end <= self.rules.table_size:
            return {
                int(c): tables_kept([*part, c], free[n + 1 :], more) for n, c in enumerate(free)
            }
        return {int(card): comb(len(free) - n - 1, more) for n, card in enumerate(free)}


class SpielGame(pyspiel.Game):
    def __init__(self, params: Mapping[str, Any] | None = None, rules: Rules | None = None) -> None:
        params = _DEFAULTS | dict(params or {})
        rules = resolve_rules(rules or params["rules"], params["players"])
        others = rules.players - 1
        info = pyspiel.GameInfo(
            num_distinct_actions=DECK_SIZE,
            max_chance_outcomes=DECK_SIZE,
            num_players=rules.players,
            min_utility=rules.margin(-rules.red_five_bonus),
            max_utility=rules.margin(rules.total + others * rules.red_five_bonus),
            utility_sum=0.0,
            max_game_length=rules.stock_size * (1 if params["auto_capture"] else 3),
        )
        super().__init__(GAME_TYPE, info, params)
        self.rules, self.setups = rules, make_setup(rules, auto_capture=params["auto_capture"])
        self.undealt = StepwiseDeal(rules, self.setups)

    def __reduce__(self) -> tuple[Any, ...]:
        # With the rules themselves: their file may have changed, or be on another machine.
        return SpielGame, (self.get_parameters(), self.rules)

    def new_initial_state(self) -> "SpielState":
        return SpielState(self)

    def max_chance_nodes_in_history(self) -> int:
        return len(self.rules.deck) + 1

    def make_py_observer(self, kind: Any = None, params: Any = None) -> "_Observer":
        own_cards = kind is None or kind.private_info == pyspiel.PrivateInfoType.SINGLE_PLAYER
        if params or not own_cards or not (kind is None or kind.public_info):
            raise InputError("Only a player's own view is offered, with no parameters.")
        return _Observer()

    @cached_property
    def choices(self) -> dict[str, "SpielState"]:
        """A state for each information state with several legal actions, by walking the tree."""
        found, waiting = {}, [SpielState(self)]
        while waiting:
            actions = (state := waiting.pop()).legal_actions()
            if len(actions) > 1 and not state.is_chance_node():
                found[state.information_state_string()] = state
            if state.deal.has_choices_left:
                waiting += map(state.child, actions)
        return found

    def state_of(self, game: Game) -> "SpielState":
        """The state with the history and the hands of one of our games."""
        rules, state, record = self.rules, SpielState(self), game._games[0]
        history = moves_of(record, rules.players, 0)
        hands = [
            list(from_bits(hand))
            for hand in np.roll(record["hands"][: rules.players], -record["leader"])
        ]
        for move in history:
            hands[move.seat] += [move.card] * (not move.flipped)
        face_up = from_bits(np.bitwise_or.reduce(record["piles"]) | record["table"])
        actions = [card for card in face_up if not record["laid_at"][card]]
        actions += [card for hand in hands for card in sorted(hand)]
        for card in actions + [record["deck"][rules.stock_size - 1]] * rules.bottom_card:
            state.apply_action(int(card))
        for move in history:
            state.apply_action(int(move.card))
            if move.taken and state.deal.awaits_pick:
                state.apply_action(int(move.taken[0]))
        return state


class SpielState(pyspiel.State):
    def __init__(self, game: SpielGame) -> None:
        super().__init__(game)
        self.deal = game.undealt

    def __reduce__(self) -> tuple[Any, ...]:
        return SpielState, (self.get_game(),), self.history()

    def __setstate__(self, history: list[int]) -> None:
        for action in history:
            self.apply_action(action)

    def __deepcopy__(self, _: object) -> "SpielState":
        return self.clone()

    def current_player(self) -> int:
        return self.deal.player

    def is_terminal(self) -> bool:
        return self.deal.player == OVER

    def _legal_actions(self, player: int) -> list[int]:
        return list(self.deal.options)

    def chance_outcomes(self) -> list[tuple[int, float]]:
        total = sum(self.deal.options.values())
        return [(card, weight / total) for card, weight in self.deal.options.items()]

    def _apply_action(self, action: int) -> None:
        self.deal = self.deal.after(action)

    def _action_to_string(self, player: int, action: int) -> str:
        return DECK[action].name

    def returns(self) -> list[float]:
        if not self.is_terminal():
            return [0.0] * self.num_players()
        points = self.deal.games["points"][0, : self.deal.rules.players]
        return list(map(self.deal.rules.margin, points.tolist()))

    def resample_from_infostate(self, player: int, sampler: Callable[[], float]) -> "SpielState":
        """A state that `player` can't tell from this one, with the hidden cards drawn uniformly."""
        if self.deal.games is None or self.is_terminal():
            return self.clone()
        game = self.deal.game.clone()
        sample_rows(game._games, game._setups, player, np.array([sampler() * 2**63], np.uint64))
        return self.get_game().state_of(game)

    def describe(self, player: int | None) -> str:
        """All that `player` has seen, or for None the whole history."""
        deal, words = self.deal, [f"seat {player}"] * (player is not None)
        seats = range(deal.rules.players)
        seen_by = {"table": player, **{f"hand {seat}": seat for seat in seats}, "bottom": seats[-1]}
        for (name, seat), (start, end) in zip(seen_by.items(), deal.parts, strict=True):
            if player in (None, seat) and deal.dealt[start:end]:
                words.append(f"{name}: {card_names(deal.dealt[start:end])}")
        return " | ".join([*words, f"then: {card_names(self.history()[len(deal.dealt) :])}"])

    def __str__(self) -> str:
        return self.describe(None)


class _Observer:
    """Our observation has perfect recall, so it serves as the information state too."""

    def __init__(self) -> None:
        self.tensor = np.zeros(OBSERVATION_SIZE, np.float32)
        self.dict = {"observation": self.tensor}

    def set_from(self, state: SpielState, player: int) -> None:
        self.tensor[:] = 0 if state.deal.games is None else state.deal.game.observe(player)[0]

    def string_from(self, state: SpielState, player: int) -> str:
        return state.describe(player)


pyspiel.register_game(GAME_TYPE, SpielGame)


def _over_legal(chances: Mapping[int, Any], legal: list[int]) -> dict[int, float]:
    """Probabilities renormalised over the legal cards; uniform if those have no mass."""
    mass = np.array([float(chances.get(card, 0)) for card in legal])
    if not (np.isfinite(mass) & (mass >= 0)).all():
        raise InputError(f"The policy gave {brief(mass.tolist())}. Probabilities are from 0 to 1.")
    mass += not mass.any()
    return dict(zip(legal, (mass / mass.sum()).tolist(), strict=True))


class AgentPolicy(policy.Policy):
    """An agent as a policy. One without `probabilities` must be deterministic."""

    def __init__(self, game: SpielGame, agent: Agent) -> None:
        super().__init__(game, list(range(game.num_players())))
        self._agent = checked_agent(agent, "The agent")
        if takes_episodes(agent) and not hasattr(agent, "probabilities"):
            raise InputError("This agent plays by episodes, which no policy can. Use AgentBot.")

    def action_probabilities(
        self, state: SpielState, player_id: int | None = None
    ) -> dict[int, float]:
        legal = state.legal_actions()
        if hasattr(self._agent, "probabilities"):
            observation, mask = state.deal.game.observe()
            chances = self._agent.probabilities(observation[None], mask[None])[0]
            return _over_legal(dict(enumerate(chances)), legal)
        card, *others = set(_cards(self._agent, state, range(_SEEDS_COMPARED if legal[1:] else 1)))
        if others:
            raise InputError(
                "This agent chooses at random, so its policy is unknown. "
                "Give it probabilities(observations, masks), or use AgentBot."
            )
        return _over_legal({card: 1}, legal)


class AgentBot(pyspiel.Bot):
    """An agent as a bot, for any seat."""

    def __init__(self, agent: Agent, seed: int | None = 0) -> None:
        pyspiel.Bot.__init__(self)
        self._agent = checked_agent(agent, "The agent")
        self._rng = np.random.default_rng(checked_seed(seed))
        self._episodes: dict[int, Seeds] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return AgentBot, (self._agent,), vars(self)

    def step(self, state: SpielState) -> int:
        seed, seat = int(self._rng.integers(1 << 63)), state.current_player()
        has_played = any(move.seat == 0 for move in state.deal.game.view().history)
        if not has_played or seat not in self._episodes:
            self._episodes[seat] = episode_ids(np.array([seed], np.uint64), np.array([seat]))
        return _cards(self._agent, state, [seed], self._episodes[seat])[0]

    def restart_at(self, state: SpielState) -> None:
        """An observation holds the whole history, so there is nothing to forget."""


def _cards(
    agent: Agent, state: SpielState, seeds: Sequence[int], episodes: Seeds | None = None
) -> list[int]:
    array = GameArray.of([state.deal.game] * len(seeds))
    return ask(agent, array, array.all_rows, np.array(seeds), episodes).tolist()


class PolicyAgent:
    """An OpenSpiel policy as an agent. It is shown a state that fits each observation."""

    def __init__(self, game: SpielGame, policy: Any, seed: int | None = 0) -> None:
        self._game, self._policy = game, policy
        self._rng = np.random.default_rng(checked_seed(seed))

    def __getstate__(self) -> dict[str, Any]:
        """OpenSpiel can't pickle its C++ policies, so they go as tables."""
        if isinstance(self._policy, pyspiel.TabularPolicy):
            return vars(self) | {"_policy": self._policy.policy_table()}
        if not isinstance(self._policy, pyspiel.Policy):
            return vars(self)
        if len(self._game.rules.deck) > _MAX_TABULATED_DECK:
            raise InputError(
                "OpenSpiel can't copy this C++ policy, and its game is too large to tabulate. "
                "Use a pyspiel.TabularPolicy, or a policy from open_spiel.python."
            )
        table = {
            name: list(self._policy.action_probabilities(state).items())
            for name, state in self._game.choices.items()
        }
        return vars(self) | {"_policy": table}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if type(self._policy) is dict:
            self._policy = pyspiel.TabularPolicy(self._policy)

    def probabilities(self, observations: Any, masks: Any) -> NDArray[np.float64]:
        observations = observation_array(observations, 2)
        chances = np.zeros(mask_array(masks, len(observations)).shape)
        for row, view in zip(chances, map(View, observations), strict=True):
            if differing := set(view.rules.differences(self._game.rules)) - {"loser_leads"}:
                raise InputError(
                    f"This policy is for {self._game.rules}: {', '.join(sorted(differing))} differ."
                )
            if view.pending is not None and self._game.setups["auto_capture"][0]:
                row[best_match(self._game.setups[0], int(view.pending), to_bits(view.legal))] = 1
                continue
            state = self._state_for(view)
            legal = state.legal_actions()
            given = self._policy.action_probabilities(state) if len(legal) > 1 else {}
            row[legal] = list(_over_legal(given, legal).values())
        return chances

    def _state_for(self, view: View) -> SpielState:
        if len(view.history) == view._game["lays"]:
            state = self._game.state_of(sample_game(view, np.random.default_rng(0)))
            if state.deal.game.view().history == view.history:
                return state
        raise InputError(
            "The policy's game has no such history: the position was typed, or someone made a "
            "pick that auto_capture would not. Play with auto_capture=True."
        )

    def act(self, observations: Any, masks: Any, seeds: Any = None) -> NDArray[np.int64]:
        chances = self.probabilities(observations, masks)
        seeds = self._rng.integers(1 << 63, size=len(chances)) if seeds is None else seeds
        return draw_cards(chances, np.ascontiguousarray(seeds, np.int64))

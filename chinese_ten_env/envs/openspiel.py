"""One deal as an OpenSpiel game, with a chance node for each card that is dealt or flipped.

The table is dealt first, then each hand, then any bottom card that the last seat is shown. Within
each the cards come in rising order, so that one deal is one history.
"""

from collections.abc import Callable, Mapping
from itertools import accumulate, pairwise
from math import comb
from typing import Any

import numpy as np
import pyspiel

from ..core.cards import DECK, DECK_SIZE, card_names, from_bits, to_bits
from ..core.decks import tables_kept
from ..core.errors import InputError
from ..core.rules import MAX_PLAYERS, CompleteRules, resolve_rules
from ..core.setups import make_setup
from ..core.view import moves_of
from ..engine.calls import deal_one, lay_one
from ..engine.layout import OBSERVATION_SIZE
from ..engine.sampling import sample_rows
from ..engine.state import NO_CARD, NOBODY, STATE, Array
from ..sim.game import Game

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


class SpielGame(pyspiel.Game):
    def __init__(self, params: Mapping[str, Any] | None = None) -> None:
        params = _DEFAULTS | dict(params or {})
        rules = resolve_rules(params["rules"], params["players"])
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

    def new_initial_state(self) -> "SpielState":
        return SpielState(self)

    def max_chance_nodes_in_history(self) -> int:
        return len(self.rules.deck) + 1

    def make_py_observer(self, kind: Any = None, params: Any = None) -> "_Observer":
        own_cards = kind is None or kind.private_info == pyspiel.PrivateInfoType.SINGLE_PLAYER
        if params or not own_cards or not (kind is None or kind.public_info):
            raise InputError("Only a player's own view is offered, with no parameters.")
        return _Observer()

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
            if move.taken and state.awaits_pick:
                state.apply_action(int(move.taken[0]))
        return state


class _Deal:
    """What a state holds. OpenSpiel clones a state by deep copies, which this keeps cheap."""

    def __init__(self, rules: CompleteRules, setups: Array) -> None:
        self.rules, self.setups = rules, setups
        self.dealt: tuple[int, ...] = ()
        self.games: Array = np.zeros(0, STATE)

    def __deepcopy__(self, _: object) -> "_Deal":
        other = _Deal(self.rules, self.setups)
        other.dealt, other.games = self.dealt, np.frombuffer(bytearray(self.games.tobytes()), STATE)
        return other

    @property
    def parts(self) -> list[int]:
        """How many cards chance deals to each place."""
        rules = self.rules
        return [rules.table_size, *[rules.hand_size] * rules.players, int(rules.bottom_card)]

    def deal_card(self, card: int) -> None:
        self.dealt += (card,)
        rules = self.rules
        if len(self.dealt) == sum(self.parts):
            table, held = rules.table_size, rules.table_size + rules.stock_size
            stock = [*sorted(set(rules.deck) - set(self.dealt)), *self.dealt[held:]]
            self.games = np.zeros(1, STATE)
            self.games["deck"][0, : len(rules.deck)] = [
                *stock,
                *self.dealt[table:held],
                *self.dealt[:table],
            ]
            self.games["forfeiter"] = NOBODY
            deal_one(self.games, self.setups)

    def dealing_weights(self) -> dict[int, int]:
        """For each card that may come next, the ways to complete its part with higher cards."""
        end = next(end for end in accumulate(self.parts) if end > len(self.dealt))
        start = max(at for at in accumulate(self.parts, initial=0) if at < end)
        part, more = [DECK[card] for card in self.dealt[start:]], end - len(self.dealt) - 1
        free = [
            card
            for card in self.rules.deck
            if card not in self.dealt and card > max(part, default=-1)
        ]
        if self.rules.redeal and end <= self.rules.table_size:
            return {
                int(c): tables_kept([*part, c], free[n + 1 :], more) for n, c in enumerate(free)
            }
        return {int(card): comb(len(free) - n - 1, more) for n, card in enumerate(free)}

    def flipping_weights(self) -> dict[int, int]:
        game = self.games[0]
        known = np.bitwise_or.reduce([*game["hands"], *game["piles"], game["table"]])
        stock = from_bits(to_bits(self.rules.deck) & ~int(known))
        kept_back = self.dealt[-1] if self.rules.bottom_card and len(stock) > 1 else None
        return {int(card): 1 for card in stock if card != kept_back}


class SpielState(pyspiel.State):
    def __init__(self, game: SpielGame) -> None:
        super().__init__(game)
        self._deal, self._player = _Deal(game.rules, game.setups), pyspiel.PlayerId.CHANCE
        self.awaits_pick = False

    def current_player(self) -> int:
        return self._player

    def is_terminal(self) -> bool:
        return bool(self._player == pyspiel.PlayerId.TERMINAL)

    def _legal_actions(self, player: int) -> list[int]:
        return list(map(int, self._game().legal_actions()))

    def chance_outcomes(self) -> list[tuple[int, float]]:
        deal = self._deal
        weights = deal.flipping_weights() if len(deal.games) else deal.dealing_weights()
        total = sum(weights.values())
        return [(card, weight / total) for card, weight in weights.items() if weight]

    def _apply_action(self, action: int) -> None:
        deal, by_chance = self._deal, self._player == pyspiel.PlayerId.CHANCE
        if action not in (dict(self.chance_outcomes()) if by_chance else self._legal_actions(0)):
            raise InputError(f"{action} is not a legal action here. Choose from legal_actions().")
        if len(deal.games):
            lay_one(deal.games, deal.setups, action)
        else:
            deal.deal_card(action)
        if len(deal.games):
            mover, lays, pending = (
                deal.games[name].item() for name in ("mover", "lays", "pending")
            )
            self.awaits_pick = pending != NO_CARD
            self._player = pyspiel.PlayerId.CHANCE if lays % 2 and not self.awaits_pick else mover
            if mover == NOBODY:
                self._player = pyspiel.PlayerId.TERMINAL

    def _action_to_string(self, player: int, action: int) -> str:
        return DECK[action].name

    def returns(self) -> list[float]:
        return list(self._game().result()) if self.is_terminal() else [0.0] * self.num_players()

    def resample_from_infostate(self, player: int, sampler: Callable[[], float]) -> "SpielState":
        """A state that `player` can't tell from this one, with the hidden cards drawn uniformly."""
        if not len(self._deal.games) or self.is_terminal():
            return self.clone()
        games, setups = self._deal.games.copy(), self._deal.setups
        sample_rows(games, setups, player, np.array([sampler() * 2**63], np.uint64))
        return self.get_game().state_of(Game._of(games, setups, self._deal.rules))

    def observe(self, player: int) -> tuple[Array, Array]:
        """Our observation and mask. While the cards are dealt, both are all 0."""
        if len(self._deal.games):
            return self._game().observe(player)
        return np.zeros(OBSERVATION_SIZE, np.uint8), np.zeros(DECK_SIZE, np.int8)

    def describe(self, player: int | None) -> str:
        """All that `player` has seen, or for None the whole history."""
        deal, words = self._deal, [f"seat {player}"] * (player is not None)
        names = ["table", *(f"hand {seat}" for seat in range(deal.rules.players)), "bottom"]
        hidden = set[str]() if player is None else set(names[1:]) - {f"hand {player}"}
        hidden -= {"bottom"} if player == deal.rules.players - 1 else set()
        for name, (start, end) in zip(
            names, pairwise(accumulate(deal.parts, initial=0)), strict=True
        ):
            if name not in hidden and deal.dealt[start:end]:
                words.append(f"{name}: {card_names(deal.dealt[start:end])}")
        return " | ".join([*words, f"then: {card_names(self.history()[len(deal.dealt) :])}"])

    def __str__(self) -> str:
        return self.describe(None)

    def _game(self) -> Game:
        return Game._of(self._deal.games, self._deal.setups, self._deal.rules)


class _Observer:
    """Our observation has perfect recall, so it serves as the information state too."""

    def __init__(self) -> None:
        self.tensor = np.zeros(OBSERVATION_SIZE, np.float32)
        self.dict = {"observation": self.tensor}

    def set_from(self, state: SpielState, player: int) -> None:
        self.tensor[:] = state.observe(player)[0]

    def string_from(self, state: SpielState, player: int) -> str:
        return state.describe(player)

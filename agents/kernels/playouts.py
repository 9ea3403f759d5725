"""Playing worlds to the end of the deal, after each of the mover's candidate cards."""

from chinese_ten_env.engine.episodes import margin
from chinese_ten_env.engine.intrinsics import lowest
from chinese_ten_env.engine.jit import inline_kernel, kernel
from chinese_ten_env.engine.state import NO_CARD, Array, Setup, State
from chinese_ten_env.engine.turns import act, deal_is_over, legal_cards, stock_size

from .critic import Critic, CriticWorkspace, points_to_come
from .hindsight import last_flips_luck
from .network import Layers, Workspace, network_choice, run_trunk
from .scripts import counter_score


@inline_kernel
def counter_choice(game: State, setup: Setup) -> int:
    legal = legal_cards(game, setup)
    best, highest = lowest(legal), -1e9
    if legal & (legal - 1):
        while legal:
            card = lowest(legal)
            legal &= legal - 1
            score = counter_score(game, setup, card)
            if score > highest:
                best, highest = card, score
    return best


@kernel
def play_out_by_script(
    setups: Array, scratch: Array, worlds: Array, cards: Array, margins: Array
) -> None:
    """Margins[card, world] for the mover, with `counter` in every seat. Picks must be automatic."""
    setup, game = setups[0], scratch[0]
    for index in range(len(worlds)):
        for choice in range(len(cards)):
            scratch[0] = worlds[index]
            act(game, setup, cards[choice])
            while not deal_is_over(game, setup):
                act(game, setup, counter_choice(game, setup))
            margins[choice, index] = margin(game, setup, worlds[index].mover)


@kernel
def play_out_by_network(
    layers: Layers,
    work: Workspace,
    critic: Critic,
    critic_work: CriticWorkspace,
    rounds: int,
    setups: Array,
    scratch: Array,
    worlds: Array,
    cards: Array,
    margins: Array,
) -> None:
    """The same with the network in every seat, each seeing only what its seat would.

    After `rounds` rounds the critic values the rest. Each flip's luck, whose mean is 0, is removed.
    """
    setup, game = setups[0], scratch[0]
    for index in range(len(worlds)):
        seat, lays = worlds[index].mover, worlds[index].lays
        turn = (lays - (worlds[index].pending != NO_CARD)) // 2
        horizon = 2 * (turn + rounds * setup.players)
        if horizon >= 2 * (stock_size(setup) - setup.players):  # The critic skips the last round.
            horizon = 2 * stock_size(setup)
        for choice in range(len(cards)):
            scratch[0] = worlds[index]
            card, lead = cards[choice], 0.0
            while True:
                share = (game.mover == seat) - 1 / setup.players
                act(game, setup, card)
                if game.lays > lays:  # After a flipped card's pick, nothing new is flipped.
                    lead -= share * last_flips_luck(game, setup)
                if game.lays >= horizon:
                    break
                card = network_choice(game, setup, layers, work)
            if not deal_is_over(game, setup):
                run_trunk(game, setup, layers, work)
                lead += points_to_come(game, setup, work.units[-1], critic, critic_work)
            for other in range(setup.players):
                lead += ((other == seat) - 1 / setup.players) * game.points[other]
            margins[choice, index] = lead

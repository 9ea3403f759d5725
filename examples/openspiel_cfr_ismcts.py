"""OpenSpiel's CFR+ and information-set MCTS on Chinese Ten, measured by our tools.

It needs the `openspiel` extra: python examples/openspiel_cfr_ismcts.py
"""

import numpy as np
import pyspiel
from open_spiel.python.algorithms import ismcts, mcts

from chinese_ten_agents import exploit, make_agent
from chinese_ten_env.openspiel import AgentBot, PolicyAgent


def run_cfr(iterations: int) -> float:
    """The exact exploitability of CFR+'s average policy on `mini`."""
    game = pyspiel.load_game("chinese_ten", {"rules": "mini", "auto_capture": True})
    solver = pyspiel.CFRPlusSolver(game)
    for _ in range(iterations):
        solver.evaluate_and_update_policy()
    agent = PolicyAgent(game, solver.average_policy())
    return exploit(agent, rules="mini", auto_capture=True)["gain"]


def run_ismcts(deals: int, simulations: int) -> float:
    """The mean margin of ISMCTS against `greedy` in the full game, from each seat in turn."""
    game, rng = pyspiel.load_game("chinese_ten", {"auto_capture": True}), np.random.RandomState(0)
    evaluator = mcts.RandomRolloutEvaluator(random_state=rng)
    searcher = ismcts.ISMCTSBot(game, evaluator, 30.0, simulations, random_state=rng)
    greedy, margins = AgentBot(make_agent("greedy")), []
    for deal in range(deals):
        state, seat = game.new_initial_state(), deal % 2
        while not state.is_terminal():
            if state.is_chance_node():
                cards, chances = zip(*state.chance_outcomes(), strict=True)
                state.apply_action(rng.choice(cards, p=chances))
            else:
                bot = searcher if state.current_player() == seat else greedy
                state.apply_action(bot.step(state))
        margins.append(state.returns()[seat])
    return float(np.mean(margins))


if __name__ == "__main__":
    print(f"CFR+ on mini, after 10 iterations: exploitable by {run_cfr(10):.4f}")
    print(f"ISMCTS against greedy, over 4 deals (mostly luck): {run_ismcts(4, 50):+.1f}")

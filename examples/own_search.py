"""A search of your own on `infer_hands`, beside the same search on uniform samples.

python examples/own_search.py --deals 1000
"""

import argparse
from collections.abc import Callable
from functools import partial

import numpy as np

from chinese_ten_agents import evaluate, infer_hands, make_agent
from chinese_ten_env import Card, GameBatch, View, sample_games

SAMPLES, MOST_CARDS_TO_SEARCH = 300, 4
COUNTER = make_agent("counter")

Sampler = Callable[..., GameBatch]


def best_card(view: View, sampler_for: Callable[[View], Sampler], rng: np.random.Generator) -> Card:
    """Try each card on the same samples, and let `counter` finish them."""
    if len(view.hand) > MOST_CARDS_TO_SEARCH or len(view.legal) == 1 or view.pending is not None:
        mask = np.isin(np.arange(52), view.legal)
        return Card(COUNTER.act(view.observation[None], mask[None])[0])
    seed, sample = rng.integers(1 << 63), sampler_for(view)

    def mean_margin(card: Card) -> float:
        games = sample(SAMPLES, np.random.default_rng(seed), autoreset=False)
        seat = games.mover[0]
        games.step(np.full(SAMPLES, card))
        return float(games.play_out(COUNTER)[:, seat].mean())

    return max(view.legal, key=mean_margin)


def uniform(view: View, rng: np.random.Generator) -> Card:
    return best_card(view, lambda view: partial(sample_games, view), rng)


def inferring(view: View, rng: np.random.Generator) -> Card:
    return best_card(view, lambda view: infer_hands(view).sample_games, rng)


def main() -> None:
    parser = argparse.ArgumentParser(description="What inference adds to a simple search.")
    parser.add_argument("--deals", type=int, default=1000)
    result = evaluate(inferring, uniform, deals=parser.parse_args().deals, remove_luck=True)
    low, high = result["ci95"]
    print(f"Inferring against uniform: {result['margin']:+.2f} ({low:+.2f} to {high:+.2f})")


if __name__ == "__main__":
    main()

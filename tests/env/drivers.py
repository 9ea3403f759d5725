"""Each way to play behind one face, for the properties that all must have."""

import gymnasium
import numpy as np
import pytest

import chinese_ten_env
from chinese_ten_env import Game, GameBatch

from .support import ENV_ID, lowest_legal, plain, solo


class Driver:
    """`step` plays the lowest legal card, and returns all that the caller is handed."""

    def run(self, steps):
        return [plain(self.step()) for _ in range(steps)]


class AecDriver(Driver):
    def __init__(self, seed, **options):
        self.env = chinese_ten_env.env(**options)
        self.reset(seed)

    def reset(self, seed):
        self.env.reset(seed=seed)

    def step(self):
        if not self.env.agents:
            self.env.reset()
        last = self.env.last()
        self.env.step(None if last[2] else lowest_legal(last[0]["action_mask"]))
        return last, self.env.rewards, self.env.infos, self.env.state()


class SoloDriver(Driver):
    def __init__(self, seed, **options):
        self.env = solo(**options)
        self.reset(seed)

    def reset(self, seed):
        self.env.reset(seed=seed)

    def step(self):
        mask = self.env.action_masks()
        outcome = self.env.step(lowest_legal(mask))
        return mask, outcome, self.env.reset() if outcome[2] else None


class VectorDriver(Driver):
    def __init__(self, seed, **options):
        self.env = gymnasium.make_vec(ENV_ID, 3, **options)
        self.reset(seed)

    def reset(self, seed):
        self.env.reset(seed=seed)

    def step(self):
        masks = self.env.action_masks()
        return masks, self.env.step(lowest_legal(masks))


class SameStepVectorDriver(VectorDriver):
    def __init__(self, seed, **options):
        super().__init__(seed, autoreset_mode="SameStep", **options)


class BatchDriver(Driver):
    def __init__(self, seed, **options):
        self.batch = GameBatch(3, seed=seed, **options)

    def reset(self, seed):
        self.batch.reset(seed)

    def step(self):
        seen = self.batch.observe()
        return seen, self.batch.step(lowest_legal(seen[1])), self.batch.mover, self.batch.points


class GameDriver(Driver):
    def __init__(self, seed, **options):
        self.game = Game(seed=seed, **options)

    def reset(self, seed):
        self.game.reset(seed)

    def step(self):
        if self.game.done:
            self.game.reset()
        seen = self.game.observe()
        return seen, self.game.apply(np.argmax(seen[1])), self.game.state()


DRIVERS = [AecDriver, SoloDriver, VectorDriver, SameStepVectorDriver, BatchDriver, GameDriver]
every_driver = pytest.mark.parametrize("driver", DRIVERS)

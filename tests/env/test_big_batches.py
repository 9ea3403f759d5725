"""Threads, workers and memory."""

import hashlib
import multiprocessing
import threading
import tracemalloc

import gymnasium
import numpy as np
import pytest

from chinese_ten_env import Game, GameBatch, InputError, sample_games
from chinese_ten_env.core.machine import BYTES_PER_GAME, ROWS_WORTH_A_THREAD, run_split

from .support import ENV_ID, lowest_legal

SIZE = 3 * ROWS_WORTH_A_THREAD + 1


def digest_of_play(batch, steps):
    digest = hashlib.sha1()
    for _ in range(steps):
        observations, masks = batch.observe()
        for array in (masks, *batch.step(lowest_legal(masks))):
            digest.update(array)
    digest.update(observations)
    return digest.hexdigest()


def test_results_are_the_same_for_any_number_of_threads():
    batches = [GameBatch(SIZE, 3, reward="dense", seed=0, threads=n) for n in (1, 2, 8)]
    assert len({digest_of_play(batch, 32) for batch in batches}) == 1


def test_a_big_batch_is_really_shared_among_threads():
    visits, threads = np.zeros(SIZE, int), set()

    def visit(rows):
        rows += 1
        threads.add(threading.get_ident())

    run_split(visit, (), (visits,), threads=3)
    assert (visits == 1).all()
    assert len(threads) > 1


@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
@pytest.mark.parametrize(
    "method", sorted({"fork", "spawn"} & set(multiprocessing.get_all_start_methods()))
)
def test_a_threaded_batch_goes_on_in_a_worker(method):
    batch = GameBatch(SIZE, seed=0, threads=2)
    digest_of_play(batch, 2)  # The parent's threads now exist, and a forked child lacks them.
    with multiprocessing.get_context(method).Pool(1) as pool:
        in_worker = pool.apply_async(digest_of_play, (batch, 3)).get(timeout=300)
    assert in_worker == digest_of_play(batch, 3)


@pytest.mark.parametrize("size", [10**12, 10**30])
@pytest.mark.parametrize(
    "make",
    [
        GameBatch,
        lambda size: gymnasium.make_vec(ENV_ID, size),
        lambda size: sample_games(Game().view(), size, np.random.default_rng(0)),
    ],
)
def test_a_batch_that_cannot_fit_is_refused(make, size):
    with pytest.raises(InputError, match=r"games need .* MB is free. Use at most"):
        make(size)


@pytest.mark.parametrize("size", [2_000, 20_000])
def test_the_estimate_of_memory_holds(size):
    digest_of_play(GameBatch(1), 1)  # Loads the kernels.
    tracemalloc.start()
    try:
        digest_of_play(GameBatch(size, 4, threads=1), 3)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert 0.8 < peak / (size * BYTES_PER_GAME) <= 1

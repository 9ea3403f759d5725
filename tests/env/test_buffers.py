"""`out=`, and stepping and observing in one call."""

import numpy as np
import pytest

from chinese_ten_env import GameBatch, InputError

from .support import lowest_legal


def same(ones, others):
    return all(np.array_equal(one, other) for one, other in zip(ones, others, strict=True))


@pytest.mark.parametrize("autoreset", [True, False])
@pytest.mark.parametrize(
    ("players", "options"),
    [(2, {}), (4, {"rules": "taiwan", "deals": 2, "reward": "dense"}), (3, {"illegal": "forfeit"})],
)
def test_every_way_to_step_gives_the_same(players, options, autoreset):
    plain, fused, reused, apart = (
        GameBatch(50, players, seed=3, autoreset=autoreset, **options) for _ in range(4)
    )
    masks, out = plain.observe()[1], None
    for turn in range(70):
        actions = lowest_legal(masks)
        if "illegal" in options:
            actions[turn % 50] = masks[turn % 50].argmin()
        results = plain.step(actions)
        expected = (*plain.observe(), *results)
        assert same(fused.step_and_observe(actions), expected)
        for array in out or ():
            array.fill(1)
        given, out = out, reused.step_and_observe(actions, out=out)
        assert same(out, expected)
        assert given is None or all(map(np.shares_memory, given, out))
        dirty = [np.ones_like(array) for array in expected]
        apart.step(actions, out=dirty[2:])
        apart.observe(out=dirty[:2])
        assert same(dirty, expected)
        masks = expected[1]


@pytest.mark.parametrize("offset", [0, 3])
def test_a_batch_past_the_cache_fills_buffers_wherever_they_start(offset):
    plain, reused = (GameBatch(26_000, seed=0, threads=2) for _ in range(2))
    actions = lowest_legal(plain.observe()[1])
    expected = plain.step_and_observe(actions)
    room = np.full(expected[0].size + 16, 9, np.uint8)
    observations = room[offset : offset + expected[0].size].reshape(expected[0].shape)
    out = (observations, *map(np.ones_like, expected[1:]))
    assert same(reused.step_and_observe(actions, out=out), expected)
    assert (room[:offset] == 9).all()
    assert (room[offset + observations.size :] == 9).all()


def test_arrays_that_were_handed_out_never_change():
    games = GameBatch(8, seed=0)
    first = games.step_and_observe(lowest_legal(games.observe()[1]))
    copies, masks = [array.copy() for array in first], first[1]
    for _ in range(30):
        masks = games.step_and_observe(lowest_legal(masks))[1]
    assert same(first, copies)


def test_some_rows_are_stepped_and_observed_alone():
    games, rows = GameBatch(8, seed=0), [5, 2]
    before = games.state()
    seen = games.step_and_observe(lowest_legal(games.observe(rows=rows)[1]), rows=rows)
    assert same(seen[:2], games.observe(rows=rows))
    assert np.flatnonzero((games.state() != before).any(axis=1)).tolist() == [2, 5]


def read_only(array):
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    "spoil",
    [
        lambda out: out[:2],
        lambda out: out[0],
        lambda out: (out[0][:4], *out[1:]),
        lambda out: (out[0].astype(np.float32), *out[1:]),
        lambda out: (np.asfortranarray(out[0]), *out[1:]),
        lambda out: (*out[:3], read_only(out[3])),
        lambda out: (*out[:3], out[3].tolist()),
    ],
)
def test_unfit_buffers_are_refused_before_a_game_moves(spoil):
    games = GameBatch(8, seed=0)
    out = games.step_and_observe(lowest_legal(games.observe()[1]))
    before = games.state()
    with pytest.raises(InputError, match="earlier call"):
        games.step_and_observe(lowest_legal(out[1]), out=spoil(out))
    assert np.array_equal(games.state(), before)

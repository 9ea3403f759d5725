"""A damaged observation is refused, or else makes a game that can be played out.

Kernels check no bounds. To see that they need none, run this file with NUMBA_BOUNDSCHECK=1 and
NUMBA_CACHE_DIR set to an empty folder.
"""

import numpy as np
import pytest

from chinese_ten_env import Game, InputError, Rules, View, observation_fields, sample_game
from chinese_ten_env.engine.layout import OBSERVATION_SIZE

from .support import EVERY_HOUSE_RULE, every_player_count, play_randomly

VIEW_PROPERTIES = [
    name for name in dir(View) if not name.startswith("_") and name not in ("value", "matches")
]


def is_accepted(observation, rng):
    try:
        view = View(observation)
        for name in VIEW_PROPERTIES:
            getattr(view, name)
        game = sample_game(view, rng)
    except InputError:
        return False
    for _ in range(2 * 3 * 26):  # The end of this deal, and the next.
        if not game.done:
            game.apply(game.legal_actions()[-1])
    game.state()
    return True


def damage(observation, rng):
    fields = list(observation_fields(observation).values())
    for _ in range(rng.integers(1, 4)):
        field = fields[rng.integers(len(fields))].reshape(-1)
        kind = rng.integers(4)
        if kind == 0:
            field[rng.integers(len(field))] = rng.choice([0, 1, 2, 3, 5, 255])
        elif kind == 1:
            rng.shuffle(field)
        else:
            field[:] = rng.integers(4 if kind == 2 else 256, size=len(field))


@every_player_count
def test_damaged_observations(players):
    rng, accepted = np.random.default_rng(players), 0
    for trial in range(300):
        if trial % 10 == 0:
            rules = Rules(**EVERY_HOUSE_RULE) if trial % 20 else "standard"
            game = play_randomly(Game(players, rules, deals=2, seed=trial), trial // 4, trial)
        observation = game.observe(trial % players)[0]
        damage(observation, rng)
        accepted += is_accepted(observation, rng)
    assert 25 < accepted < 275


@pytest.mark.parametrize("high", [1, 2, 4, 256])
def test_noise_is_refused(high):
    rng = np.random.default_rng(0)
    noise = rng.integers(high, size=(100, OBSERVATION_SIZE), dtype=np.uint8)
    assert not any(is_accepted(row, rng) for row in noise)


def test_a_table_that_would_be_dealt_again_for_ever_is_refused():
    observation = Game(2, Rules(redeal=True), deals=2, seed=0).observe()[0]
    fields = observation_fields(observation)
    fields["hand_size"][:] = [1, 0]
    fields["hand"][:], fields["unseen"][:], fields["table"][:] = 0, 0, 0
    fields["hand"][0] = fields["unseen"][1:4] = fields["table"][4:] = 1
    with pytest.raises(InputError, match="not an observation"):
        View(observation)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda good: good[:-1],
        lambda good: good[None],
        lambda good: np.append(good, good),
        lambda good: good + 0.25,
        lambda good: good.astype(int) + 256,
        lambda good: good * np.nan,
        lambda good: good.astype(str),
        lambda good: [good, [1]],
        lambda good: {"obs": good},
        lambda good: None,
    ],
)
def test_what_is_no_observation_is_refused(spoil):
    with pytest.raises(InputError, match="observation"):
        View(spoil(Game(seed=0).observe()[0]))


@pytest.mark.parametrize(
    "convert",
    [
        np.float32,
        list,
        lambda good: {"observation": good},
        lambda good: np.repeat(good, 2)[::2],
        lambda good: np.frombuffer(good.tobytes(), np.uint8),
    ],
)
def test_an_observation_is_read_in_any_exact_form(convert):
    game = play_randomly(Game(seed=0), moves=7)
    assert View(convert(game.observe()[0])).history == game.view().history


@pytest.mark.parametrize("value", [None, [1, 2], np.uint8(1), np.zeros((2, 7))])
def test_only_observations_and_states_have_fields(value):
    with pytest.raises(InputError, match="not an observation"):
        observation_fields(value)

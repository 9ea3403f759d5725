import copy
import pickle
import random

import numpy as np
import pytest

from chinese_ten_agents import make_agent
from chinese_ten_env import Game, InputError, Rules

from .positions import random_positions

ANY_RULES = ["random", "greedy", "counter", "search@40"]
ALL = [*ANY_RULES, "ppo", "ppo-v1", "expert@20", "expert@20+highest"]
REGIONAL = [
    (4, "taiwan"),
    (4, "taiwan-280"),
    (3, "red-frog"),
    (2, "main-merah"),
    (3, "main-merah"),
    (2, Rules(must_capture=True, bottom_card=True, hand_size=13, values={"KS": 255})),
    (4, Rules(must_capture=True, table_size=20, redeal=True)),
]


@pytest.mark.parametrize("players", [2, 3, 4])
@pytest.mark.parametrize("spec", ALL)
def test_a_choice_is_legal_and_depends_on_its_row_and_seed_alone(spec, players):
    observations, masks = random_positions(24, players)
    seeds = np.arange(24)
    together = make_agent(spec, players, seed=1).act(observations, masks, seeds)
    other = make_agent(spec, players, seed=2)
    apart = [other.act(observations[[n]], masks[[n]], seeds[[n]])[0] for n in reversed(seeds)]
    assert masks[seeds, together].all()
    assert together.tolist() == apart[::-1]


@pytest.mark.parametrize("spec", [*ALL, "ppo~1", lambda view: view.legal[-1]])
def test_float_observations_give_the_same_choices(spec):
    agent, (observations, masks), seeds = make_agent(spec), random_positions(10), np.arange(10)
    as_floats = agent.act(observations.astype(np.float32), masks, seeds)
    assert (as_floats == agent.act(observations, masks, seeds)).all()


@pytest.mark.parametrize(("players", "rules"), REGIONAL)
@pytest.mark.parametrize("spec", ANY_RULES)
def test_plays_a_match_under_any_rules(spec, players, rules):
    agent, game = make_agent(spec, players, rules), Game(players, rules, deals=3, seed=1)
    while not game.done:
        observation, mask = game.observe()
        game.apply(agent.act(observation[None], mask[None])[0])
    assert sum(game.result()) == pytest.approx(0)


@pytest.mark.parametrize("spec", ALL[1:])
def test_preferences_cover_the_legal_cards_and_agree_with_the_choice(spec):
    agent, (observations, masks) = make_agent(spec, 3), random_positions(40, 3)
    scores = agent.preferences(observations, masks, np.arange(40))
    assert (np.isfinite(scores) == masks).all()
    assert (scores.argmax(axis=1) == agent.act(observations, masks, np.arange(40))).all()


@pytest.mark.parametrize("spec", ALL)
def test_copies_go_on_alike_and_nothing_outside_is_touched(spec):
    observations, masks = random_positions(20)
    given = observations.copy(), masks.copy()
    before = random.getstate(), np.random.get_state()[1].tolist()  # noqa: NPY002
    agent = make_agent(spec, seed=3)
    agent.act(observations, masks)
    copies = [copy.deepcopy(agent), pickle.loads(pickle.dumps(agent))]
    expected = agent.act(observations, masks).tolist()
    assert [other.act(observations, masks).tolist() for other in copies] == [expected] * 2
    assert (observations == given[0]).all()
    assert (masks == given[1]).all()
    assert before == (random.getstate(), np.random.get_state()[1].tolist())  # noqa: NPY002


@pytest.mark.parametrize("spec", ALL)
def test_bad_batches_are_refused(spec):
    agent, (observations, masks) = make_agent(spec), random_positions(4)
    for arguments, message in [
        ((observations[0], masks[0]), "shape"),
        ((observations[:, :-1], masks), "shape"),
        ((observations, masks[:3]), "shape"),
        ((observations, masks * 0), "no legal card"),
        ((observations, masks, [1, 2]), "seed"),
        ((observations, masks, [0.5] * 4), "seed"),
    ]:
        with pytest.raises(InputError, match=message):
            agent.act(*arguments)
    assert agent.act(observations[:0], masks[:0]).shape == (0,)


@pytest.mark.parametrize("spec", ALL[1:])
def test_damaged_observations_give_an_error_or_a_legal_card(spec):
    agent, (observations, masks) = make_agent(spec), random_positions(120)
    rng = np.random.default_rng(0)
    observations[np.arange(120), rng.integers(observations.shape[1], size=120)] ^= 1
    refused = 0
    for observation, mask in zip(observations, masks, strict=True):
        try:
            assert mask[agent.act(observation[None], mask[None])[0]]
        except InputError:
            refused += 1
    assert 20 < refused < 120


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("gredy", "Did you mean 'greedy'"),
        ("greedy@5", "only search, expert and a network"),
        ("search@", "search@200"),
        ("search@0", "from 1 to 1,000,000"),
        ("runs/none", "no run folder"),
        ("none.safetensors", "no file"),
        ("mine.py", "mine.py:NAME"),
        ("none.py:mine", "no file"),
        ("no_such_module:mine", "Can't import"),
    ],
)
def test_bad_specs_are_explained(spec, message):
    with pytest.raises(InputError, match=message):
        make_agent(spec)


def test_names_may_have_any_case():
    assert repr(make_agent(" Greedy ")) == "greedy"

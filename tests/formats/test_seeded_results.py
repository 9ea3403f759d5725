"""Seeded results of the public interface are those of the first release. Never regenerate them."""

import hashlib
import io
import json
from contextlib import redirect_stdout, suppress
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import chinese_ten_env
from chinese_ten_agents import evaluate, make_agent, tournament
from chinese_ten_agents.cli import main
from chinese_ten_env import Game, GameBatch, Rules, sample_games
from chinese_ten_env.records import read_records, to_arrays

ENV_ID = "chinese_ten/ChineseTen-v0"
FORMATS = Path(__file__).parent
GAMES = [
    (2, "standard"),
    (3, "red-frog"),
    (3, "main-merah"),
    (4, "taiwan"),
    (4, Rules("taiwan-280", must_capture=True)),
]


def checksum(arrays):
    digest = hashlib.sha256()
    for array in arrays:
        digest.update((np.asarray(array, np.float64).round(6) + 0.0).tobytes())
    return digest.hexdigest()[:16]


def some_card(masks, step):
    """A legal card for each mask, by no random generator."""
    return (masks * (1 + (np.arange(52) * 7 + step * 11) % 53)).argmax(axis=-1)


def aec_steps(env):
    for step, _ in enumerate(env.agent_iter()):
        observation, reward, done, _, info = env.last()
        yield from (*observation.values(), reward, list(info.values()), env.state())
        env.step(None if done else some_card(observation["action_mask"], step))


def solo_steps(env, steps=40):
    for step in range(steps):
        observation, reward, done, _, info = env.step(some_card(env.action_masks(), step))
        yield from (observation, reward, done, *info.values())
        if np.ndim(done) == 0 and done:
            yield env.reset()[0]


def batch_steps(games, steps=60):
    for step in range(steps):
        observations, masks = games.observe()
        yield from (observations, masks, games.mover, games.points)
        yield from games.step(some_card(masks, step))


def environments():
    found = []
    for number, (players, rules) in enumerate(GAMES):
        reward = ("points", "dense", "par", "highest")[number % 4]
        options = {"players": players, "rules": rules, "deals": 1 + number % 2, "reward": reward}
        aec = chinese_ten_env.env(**options)
        solo = gymnasium.make(ENV_ID, **options)
        vector = gymnasium.make_vec(ENV_ID, 5, opponents=make_agent("counter"), **options)
        for env in (aec, solo, vector):
            env.reset(seed=number)
        batch = GameBatch(7, seed=number, auto_capture=number == 2, **options)
        samples = sample_games(batch.observe()[0][3], 4, np.random.default_rng(number))
        runs = (aec_steps(aec), solo_steps(solo), solo_steps(vector), batch_steps(batch))
        found.append([checksum(run) for run in (*runs, batch_steps(samples))])
    return found


def evaluations():
    return [
        *(evaluate("counter", "random", players=n, rules=r, deals=60, seed=3) for n, r in GAMES),
        evaluate("counter", deals=60, remove_luck=True),
        evaluate("random", players=4, rules="taiwan", deals=20, remove_luck=True),
        evaluate("counter", precision=2),
        evaluate("counter", "random", sequential=True),
        evaluate(lambda view, rng: rng.choice(view.legal), deals=10, auto_capture=True),
    ]


def tournaments():
    agents = ["random", "greedy", "counter"]
    results = [
        tournament(agents, deals=40),
        tournament(agents, players=3, deals=12, mixed=True, match=2, win_by="deals"),
    ]
    return [{**result, "seconds_per_move": None} for result in results]


def searches():
    """What `search` makes of each decision of a game. `ppo` and `expert` may get stronger."""
    game, agent, found = Game(3, seed=5), make_agent("search@64", 3), []
    while not game.done:
        observation, mask = game.observe()
        scores = agent.preferences(observation[None], mask[None], [len(found)])[0]
        found.append(scores[mask == 1].tolist())
        game.apply(some_card(mask, len(found)))
    return found


def stored_files():
    records = FORMATS / "records-v1.jsonl"
    return {
        "results": [record.result for record in read_records(records)],
        "arrays": checksum(to_arrays(records, reward="dense").values()),
        "weights": [
            evaluate(FORMATS / name, players=3, deals=4)["margin"]
            for name in ("run-v1", "mlp-v1.safetensors")
        ],
        "rules": Rules("taiwan", must_capture=True).for_players(4).to_dict(),
    }


def written_records():
    evaluate("counter", players=4, rules="taiwan", deals=2, record="deals.jsonl")
    tournament(["greedy", "random"], deals=4, match=2, record="matches.jsonl")
    return [Path(name).read_text().splitlines() for name in ("deals.jsonl", "matches.jsonl")]


def advice():
    """The figures in the table that `advise` prints."""
    position = ["--hand", "AH 7D 10H 5S KC", "--table", "9C 3H 3S QD", "--pile", "4H 6C JD JS"]
    printed = io.StringIO()
    with redirect_stdout(printed), suppress(SystemExit):
        main(["advise", *position, "--gone", "2H 8D 5C 5D KH KS", "--agent", "counter"])
    return [line.split() for line in printed.getvalue().splitlines() if " to +" in line]


def leaves(data, path=""):
    """Nested data as one flat dict, which is what pytest.approx compares."""
    if not isinstance(data, dict | list):
        return {path: data}
    parts = data.items() if isinstance(data, dict) else enumerate(data)
    return {at: leaf for key, part in parts for at, leaf in leaves(part, f"{path}/{key}").items()}


@pytest.mark.parametrize(
    "results",
    [environments, evaluations, tournaments, stored_files, written_records],
)
def test_seeded_results_are_the_same(results, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    expected = leaves(json.loads((FORMATS / "seeded-results.json").read_text())[results.__name__])
    assert expected
    found = leaves(json.loads(json.dumps(results())))  # A later release may add figures.
    assert {path: found.get(path) for path in expected} == pytest.approx(expected, abs=1e-4)


def test_search_and_advice_estimate_what_they_did():
    """They now draw other samples, so only the figures that list every world are the same."""
    stored = json.loads((FORMATS / "seeded-results.json").read_text())
    errors = [
        np.abs(np.subtract(*pair)) for pair in zip(searches(), stored["searches"], strict=True)
    ]
    assert np.concatenate(errors[-3:]).max() < 1e-4
    assert np.concatenate(errors).mean() < 2.5

    def margins(rows):
        return {row[0]: float(next(word for word in row if word[0] in "+-")) for row in rows}

    assert margins(advice()) == pytest.approx(margins(stored["advice"]), abs=1.5)

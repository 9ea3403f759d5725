import csv
from types import SimpleNamespace

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from chinese_ten_agents import exploit, make_agent, train


def test_each_evaluation_logs_the_exact_exploitability(tiny_run):
    run = tiny_run(rules="mini", steps=1500, **{"evaluation.times": 3, "evaluation.deals": 10})
    train(resume=run, steps=2200)
    rows = list(csv.DictReader((run / "exploitability.csv").read_text().splitlines()))
    figures = [float(row["exploitability"]) for row in rows]
    assert len(figures) == 4
    assert figures[-1] == exploit(run, rules="mini")["gain"] < 1
    board = EventAccumulator(str(run / "tensorboard")).Reload()
    assert [event.value for event in board.Scalars("exploitability")] == pytest.approx(figures)


def test_the_full_game_logs_none(tiny_run):
    run = tiny_run(**{"evaluation.times": 1, "evaluation.deals": 10})
    assert (run / "evaluations.csv").exists()
    assert not (run / "exploitability.csv").exists()


def test_merging_suits_changes_nothing_for_a_sampled_network(tiny_run):
    sampled = make_agent(f"{tiny_run(rules='mini', steps=600)}~1")
    with_suits_apart = SimpleNamespace(act=sampled.act, probabilities=sampled.probabilities)
    merged, apart = (exploit(agent, rules="mini") for agent in (sampled, with_suits_apart))
    assert merged["by_seat"] == pytest.approx(apart["by_seat"], abs=1e-5)

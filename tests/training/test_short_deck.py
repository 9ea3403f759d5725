import csv

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from chinese_ten_agents import exploit, train


def test_each_evaluation_logs_the_exact_exploitability(tiny_run):
    run = tiny_run(rules="mini", steps=6000, **{"evaluation.times": 3, "evaluation.deals": 10})
    train(resume=run, steps=9000)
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

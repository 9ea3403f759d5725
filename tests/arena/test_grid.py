import json

import numpy as np
import pandas as pd
import pytest

from chinese_ten_agents import sweep
from chinese_ten_agents.arena.comparison import compare, effects
from chinese_ten_agents.arena.grid import variants_of, varying_settings
from chinese_ten_agents.arena.sweep_report import curves_figure, sweep_verdicts
from chinese_ten_agents.cli.sweep import _grid
from chinese_ten_agents.evaluation.pairings import Conditions
from chinese_ten_agents.training.settings import load_config
from chinese_ten_env import InputError, Rules

QUICK = {
    "steps": 600,
    "ppo": {"games": 16},
    "evaluation": {"times": 1, "against": [], "snapshots": 0},
}
GRID = {"ppo.entropy": np.array([0.03, 0.1]), "network.width": [48, 16]}
GAME = Conditions(Rules().for_players(2))


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    out, events = tmp_path_factory.mktemp("grid"), []
    return (
        out,
        sweep([QUICK], grid=GRID, seeds=2, deals=20, out=out, callback=events.append),
        events,
    )


def test_the_tables_load_in_pandas_with_a_column_for_each_setting(swept):
    out, report, _ = swept
    results, curves = pd.read_csv(out / "results.csv"), pd.read_csv(out / "curves.csv")
    assert list(results.columns[-3:]) == ["win_share", "network.width", "ppo.entropy"]
    assert results.groupby(list(GRID)).size().to_dict() == {
        (entropy, width): 2 for entropy in (0.03, 0.1) for width in (16, 48)
    }
    assert len(curves) == sum(len(run["curve"]) for run in report["runs"])
    by_run = curves.groupby([*GRID, "seed"])
    assert (by_run["step"].first() == 0).all()
    assert by_run["margin"].last().equals(results.groupby([*GRID, "seed"])["margin"].first())

    means = results.groupby("network.width")["margin"].mean()
    (effect,) = (each for each in report["effects"] if each["setting"] == "network.width")
    assert (effect["instead_of"], effect["value"]) == (48, 16)
    assert effect["effect"] == pytest.approx(means[16] - means[48])
    assert f"{effect['effect']:+.2f}" in (out / "report.html").read_text()


def test_only_the_grids_settings_change(swept):
    config = load_config(swept[0] / "runs/ppo network.width=16 ppo.entropy=0.03/seed-0/config.toml")
    assert config.learner == load_config(QUICK).learner | {"entropy": 0.03}
    assert config.network.width == 16


def test_each_learner_keeps_its_own_settings_across_the_grid():
    variants = variants_of(None, {"algorithm": ["ppo", "dmc"], "network.depth": [1, 2]}, {})
    for config in (variant.load((), {}) for variant in variants.values()):
        assert config.learner == load_config(algorithm=config.algorithm).learner


@pytest.mark.parametrize("name", ["curves.csv", "effects.pdf", "curves-2.png"])
def test_a_users_own_table_or_figure_is_never_replaced(swept, name):
    (file := swept[0] / name).touch()
    ours = file.read_bytes()
    file.write_bytes(own := b"config,seed,mine\n%PDF PNG")
    with pytest.raises(InputError, match=name):
        sweep([QUICK], grid=GRID, seeds=1, deals=20, out=swept[0])
    assert file.read_bytes() == own
    file.write_bytes(ours)


def test_each_figure_comes_in_three_formats(swept):
    for name in ("curves", "curves-by-time", "effects"):
        for kind, mark in ("png", b"PNG"), ("svg", b"<svg"), ("pdf", b"%PDF"):
            assert mark in (swept[0] / f"{name}.{kind}").read_bytes()[:400]


def test_twelve_curves_differ_in_style_and_fill_the_close_up():
    steps = np.arange(5.0)
    curves = {
        f"config {n}": [np.array([steps, [-20, *[n / 10 + seed] * 4]]) for seed in (-1, 1)]
        for n in range(12)
    }
    _, close = curves_figure(curves, "steps", "margin").axes
    means = [line for line in close.lines if line.get_alpha() is None]
    assert len({(line.get_color(), line.get_linestyle()) for line in means}) == 12
    assert not close.collections
    assert 1.1 < np.ptp(close.get_ylim()) < 1.5


def test_the_callback_gets_each_runs_figures_in_order(swept):
    out, report, events = swept
    for run in report["runs"]:
        *steps, last = (
            e for e in events if (e["config"], e["seed"]) == (run["config"], run["seed"])
        )
        assert (last["event"], last["margin"], last["reused"]) == ("result", run["margin"], False)
        assert last["settings"].keys() == GRID.keys()
        assert [e["step"] for e in steps] == sorted(e["step"] for e in steps)
        assert [e["margin"] for e in steps if "margin" in e] == [p["margin"] for p in run["curve"]]
        assert any(e["event"] == "update" and "entropy" in e for e in steps)
    again, grid = [], {"network.width": [16], "ppo.entropy": [0.1]}
    sweep([QUICK], grid=grid, seeds=1, deals=20, out=out, callback=again.append)
    assert {event["reused"] for event in again} == {True}
    assert not list(out.glob("effects.*"))  # They would be stale.


def test_the_command_needs_no_config(cli, folder):
    grid = "--grid", "ppo.games=16", "--grid", "steps=100,500", "--grid", "evaluation.times=0"
    flags = "--seeds", 1, "--deals", 4, "--workers", 1, "--rules", "red-frog", "--json", "s.json"
    run = cli("sweep", *grid, *flags, "--out", "out")
    assert "100 to 500" in run.out
    assert "one seed can't tell" in run.out
    assert json.loads((folder / "s.json").read_text())["configs"][0]["rules"] == "red-frog"
    assert list(pd.read_csv("out/results.csv")["config_steps"]) == [100, 500]


def test_grid_values_are_read_as_people_type_them():
    options = (
        "PPO.Entropy = .03， 1e-1,",
        "opponents.agents=[greedy],[counter,ppo]",
        "compiled=True",
    )
    assert _grid([*options, "compiled=false"]) == {
        "ppo.entropy": [0.03, 0.1],
        "opponents.agents": [["greedy"], ["counter", "ppo"]],
        "compiled": [True, False],
    }


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ([], "nothing to train"),
        (["--grid", "ppo.entropy"], "--grid takes KEY=A,B"),
        (["--grid", "ppo.entrpy=1,2"], "Did you mean 'ppo.entropy'"),
        (["--grid", "network.width=32,33"], "network.width=33: Bad value"),
        (["--grid", "ppo.entropy=0.1,1e-1"], "each only once"),
        (["--grid", "ppo=1,2"], "Bad value for ppo"),
        (["--grid", "seed=1,2"], "--seeds"),
        (["--grid", "minutes=1,2", "--steps", 5], "leave out --steps"),
        ([f"--grid=ppo.{n}=1,2,3,4,5,6,7,8,9" for n in "abcdefghij"], "up to 10,000 runs"),
    ],
)
def test_a_bad_grid_is_refused_before_any_training(cli, folder, flags, complaint):
    run = cli("sweep", "--out", "out", *flags)
    assert run.status == 2
    assert complaint in run.err
    assert not (folder / "out").exists()


def test_a_value_that_is_a_path_names_no_other_folder(folder):
    for name in ("a/x", "a_x"):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / f"{name}.toml").write_text("must_capture = true")
    names = list(variants_of(None, {"rules": ["a/x.toml", "a_x.toml"]}, {}))
    assert len(set(names)) == 2
    assert not any("/" in name for name in names)


def test_configs_without_a_grid_show_the_settings_in_which_they_differ():
    configs = {
        "a": {},
        "b": {"ppo": {"epochs": 2}, "rules": {"must_capture": True}},
        "c": {"algorithm": "dmc"},
    }
    small = {"network.width": 48, "network.history": False}
    assert varying_settings(
        {name: load_config(each, **small) for name, each in configs.items()}
    ) == {
        "a": {"algorithm": "ppo", "ppo.epochs": 1, "rules.must_capture": False},
        "b": {"algorithm": "ppo", "ppo.epochs": 2, "rules.must_capture": True},
        "c": {"algorithm": "dmc", "rules.must_capture": False},
    }


@pytest.mark.parametrize("shared", [0, 5], ids=["independent runs", "a seed's runs move together"])
def test_an_effects_interval_covers_a_planted_one(shared):
    rng, points = np.random.default_rng(0), [(a, b) for a in (0, 1) for b in (0, 1, 2)]
    factors = {str(point): ("", dict(zip("ab", point, strict=True))) for point in points}
    covered = []
    for _ in range(400):
        luck = rng.normal(0, shared, (2, 3))
        results = {
            str((a, b)): {s: {"margin": rng.normal(2 * a + 5 * b + luck[a, s])} for s in range(3)}
            for a, b in points
        }
        del results["(1, 2)"]  # Its partner must then be left out too.
        low, high = effects(results, dict.fromkeys(factors, GAME), factors)[0]["ci95"]
        covered.append(low <= 2 <= high)
    assert 0.93 <= np.mean(covered) <= 0.98


def verdicts(**by_config):
    results = {name: dict(enumerate(runs)) for name, runs in by_config.items()}
    report = compare(results, dict.fromkeys(results, GAME), dict.fromkeys(results, ()))
    order = [entry["config"] for entry in report["configs"]]
    return order, " ".join(sweep_verdicts(report, {name: name for name in order}))


def margins(*values, **more):
    return [{"margin": value, **more} for value in values]


@pytest.mark.parametrize(
    ("other", "verdict"),
    [
        ((1, 1.1), "a is best, with a margin of +2.00, and its lead on b is real at 95%."),
        ((0, 3), "No clear winner: a is first, with a margin of +2.00, but the gap to b may"),
        ((1,), "a is first, with a margin of +2.00, but one seed can't tell"),
    ],
)
def test_a_verdict_claims_only_what_its_seeds_show(other, verdict):
    assert verdicts(b=margins(*other), a=margins(1.95, 2.05))[1].startswith(verdict)


def test_on_a_short_deck_the_verdict_and_the_table_both_go_by_exploitability():
    order, text = verdicts(a=margins(2, 2, exploitability=0.5), b=margins(1, 1, exploitability=0.1))
    assert order == ["b", "a"]
    assert text.startswith("b is best, with an exploitability of 0.100")
    assert "By margin, a is first" in text


def test_the_verdict_names_the_configs_that_failed():
    failure = {"error": "no"}
    _, text = verdicts(lost=[failure] * 2, hurt=[failure, *margins(1)], sound=margins(2, 3))
    assert "since every run failed: lost." in text
    assert "since some runs failed: hurt." in text

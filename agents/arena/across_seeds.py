"""Comparing configs, where the seed is the sample."""

import io
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chinese_ten_env.core.files import write_atomically
from chinese_ten_env.core.rules import CompleteRules

from ..evaluation.reports import rules_entry, write_csv, write_json
from ..evaluation.statistics import student_half_width, t_value

Result = Mapping[str, Any]


def compare(
    results: Mapping[str, Mapping[int, Result]], games: Mapping[str, CompleteRules]
) -> dict[str, Any]:
    """The `configs`, best first, and the `runs`, from results[config][seed]."""
    margins = {
        name: [result["margin"] for result in by_seed.values() if "error" not in result]
        for name, by_seed in results.items()
    }
    order = sorted(margins, key=lambda name: -np.mean(margins[name] or -math.inf))
    configs = []
    for name in order:
        own, rules = margins[name], games.get(name)
        rivals = [other for other in order if other != name and margins[other] and own]
        configs.append(
            {
                "config": name,
                "players": rules and rules.players,
                "rules": rules and rules_entry(rules),
                "seeds": len(own),
                "failed": len(results[name]) - len(own),
                "margin": float(np.mean(own)) if own else None,
                "ci95": _interval(np.array(own)).tolist() if len(own) > 1 else None,
                "not_separated_from": [
                    other
                    for other in rivals
                    if games[other] == rules and not _separated(own, margins[other])
                ],
            }
        )
    runs = [
        {"config": name, "seed": seed, **result}
        for name, by_seed in results.items()
        for seed, result in by_seed.items()
    ]
    return {"configs": configs, "runs": runs}


def _interval(by_seed: NDArray[np.float64]) -> NDArray[np.float64]:
    """Student's, across the first axis."""
    half_width = student_half_width(by_seed)
    return np.array([by_seed.mean(axis=0) - half_width, by_seed.mean(axis=0) + half_width])


def _separated(one: Sequence[float], other: Sequence[float]) -> bool:
    """Welch's test."""
    if min(len(one), len(other)) < 2:
        return False
    sizes = np.array([len(one), len(other)])
    variances = np.array([np.var(one, ddof=1), np.var(other, ddof=1)]) / sizes + 1e-18
    freedom = variances.sum() ** 2 / (variances**2 / (sizes - 1)).sum()
    return bool(abs(np.mean(one) - np.mean(other)) > t_value(freedom + 1) * variances.sum() ** 0.5)


def write_sweep_reports(folder: Path, report: Mapping[str, Any]) -> None:
    write_json(folder / "results.json", report)
    configs = {entry["config"]: entry for entry in report["configs"]}
    write_csv(folder / "results.csv", (_row(run, configs[run["config"]]) for run in report["runs"]))
    if any("curve" in run for run in report["runs"]):
        write_atomically(folder / "curves.png", _plot(report))


def _row(run: Result, config: Result) -> dict[str, Any]:
    low, high = config["ci95"] or (None, None)
    return {
        **{name: run.get(name) for name in ("config", "seed", "steps", "margin", "win_rate")},
        **{"config_margin": config["margin"], "config_low": low, "config_high": high},
        "error": run.get("error"),
    }


def _plot(report: Mapping[str, Any]) -> bytes:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 4.8), dpi=120, layout="constrained")
    axes = figure.subplots()
    lines, spread = {}, []
    for place, name in enumerate(entry["config"] for entry in report["configs"] if entry["seeds"]):
        curves = [
            np.array([(point["step"] / 1e6, point["margin"]) for point in run["curve"]]).T
            for run in report["runs"]
            if run["config"] == name and "curve" in run
        ]
        colour, dashes = f"C{place % 10}", ("-", "--", ":", "-.")[place // 10 % 4]
        for curve in curves:
            axes.plot(*curve, color=colour, alpha=0.35, linewidth=0.7, marker=".", markersize=3)
        # Seeds are measured at slightly different steps: use those of the shortest run.
        steps = min(curves, key=lambda curve: curve[0, -1])[0]
        by_seed = np.array([np.interp(steps, *curve) for curve in curves])
        (line,) = axes.plot(steps, by_seed.mean(axis=0), "o", color=colour, linestyle=dashes, ms=4)
        if len(curves) > 1:
            spread.append((steps, _interval(by_seed), colour))
        lines[line] = f"{name[:40]} ({len(curves)} seed{'s' * (len(curves) > 1)})"
    # The lines set the scale. With few seeds a band can be many times as tall.
    axes.margins(y=0.15)
    axes.set(xlim=(0, axes.get_xlim()[1]), ylim=axes.get_ylim(), xlabel="million steps")
    for steps, (low, high), colour in spread:
        axes.fill_between(steps, low, high, color=colour, alpha=0.15, linewidth=0)
    opponent = report["settings"]["against"][-40:]
    axes.set_ylabel(f"margin per deal against {opponent}", parse_math=False)
    axes.set_title("Mean and 95% interval across seeds; thin lines are single seeds", size=10)
    for label in axes.legend(lines.keys(), lines.values()).get_texts():
        label.set_parse_math(False)
    axes.grid(alpha=0.3)
    picture = io.BytesIO()
    figure.savefig(picture, format="png")
    return picture.getvalue()

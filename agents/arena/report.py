"""A tournament's three files: JSON, CSV and a page."""

import math
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

from chinese_ten_env.core.files import write_atomically

from ..evaluation.reports import write_csv, write_json


def write_reports(folder: Path, results: Mapping[str, Any]) -> None:
    write_json(folder / "results.json", results)
    ladder = {entry["agent"]: entry for entry in results["ladder"]}
    write_csv(folder / "results.csv", (_csv_row(p, ladder[p["agent"]]) for p in results["pairs"]))
    write_atomically(folder / "report.html", page(results).encode(errors="backslashreplace"))


def _csv_row(pair: Mapping[str, Any], entry: Mapping[str, Any]) -> dict[str, Any]:
    return {
        **{name: pair[name] for name in ("agent", "against", "games", "margin")},
        **dict(zip(("margin_low", "margin_high"), pair["ci95"], strict=True)),
        **{name: pair[name] for name in ("separated", "win_rate", "tie_rate")},
        "rating": entry["rating"],
        **dict(zip(("rating_low", "rating_high"), entry["ci95"], strict=True)),
    }


def duration(seconds: float) -> str:
    for unit, size in (("s", 1), ("ms", 1e-3)):
        if seconds >= size:
            return f"{seconds / size:.1f} {unit}"
    return f"{seconds * 1e6:.1f} µs"


def page(results: Mapping[str, Any]) -> str:
    import jinja2

    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    widest = max(abs(pair["margin"]) for pair in results["pairs"]) or 1
    ends = [end for entry in results["ladder"] for end in entry["ci95"]]
    low, span = min(ends), max(ends) - min(ends) or 1
    environment.filters |= {
        "signed": "{:+.2f}".format,
        "percent": "{:.1%}".format,
        "thousands": "{:,}".format,
        "duration": duration,
        # By the root, or one weak agent would leave every other cell blank.
        "heat": lambda margin: round(0.6 * math.sqrt(abs(margin) / widest), 3),
        "along": lambda rating: f"{3 + 94 * (rating - low) / span:.2f}%",
    }
    template = environment.from_string((files(__package__) / "report.html").read_text("utf-8"))
    cells = {(pair["agent"], pair["against"]): pair for pair in results["pairs"]}
    return template.render(**results, cells=cells)

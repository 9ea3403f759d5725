"""Filling in the reports' templates. A page is one file, and runs no script."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ..text import duration, printable, some_of

_LONGEST_LIST = 20


def by_name_or_place(names: Sequence[str], ranking: Sequence[str]) -> str:
    """A long list of names is given as places in the ranking: "places 1-3, 7"."""
    if len(joined := ", ".join(names)) <= _LONGEST_LIST:
        return joined
    places = np.sort([ranking.index(name) + 1 for name in names])
    runs = np.split(places, np.flatnonzero(np.diff(places) > 1) + 1)
    spans = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
    return f"place{'s' * (len(places) > 1)} {some_of(spans, 4)}"


def scale(figures: Sequence[float]) -> Callable[[float], str]:
    """From a figure to its place across a drawing that has room for all of these."""
    low, span = min(figures), max(figures) - min(figures) or 1
    return lambda figure: f"{3 + 94 * (figure - low) / span:.2f}%"


def render(template: str, short: Mapping[str, str], **content: Any) -> str:
    """`short` has the name to show for each name."""
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "signed": "{:+.2f}".format,
        "percent": "{:.1%}".format,
        "thousands": "{:,}".format,
        "duration": duration,
        "short": lambda name: short.get(name, name),
        # A square root, because one weak agent would otherwise leave every other cell blank.
        "heat": lambda margin, widest: round(
            0.6 * math.sqrt(min(abs(margin / (widest or 1)), 1)), 2
        ),
    }
    return printable(environment.get_template(template).render(content, short_names=short))

"""Filling in the reports' templates. A page is one file, and runs no script."""

import math
from collections.abc import Sequence
from typing import Any

_NAMES_LISTED = 8
_LONGEST_NAME = 28


def duration(seconds: float) -> str:
    for unit, size in (("s", 1), ("ms", 1e-3)):
        if seconds >= size:
            return f"{seconds / size:.1f} {unit}"
    return f"{seconds * 1e6:.1f} µs"


def some_of(names: Sequence[str]) -> str:
    more = len(names) - _NAMES_LISTED
    return ", ".join(names[:_NAMES_LISTED]) + f" and {more} more" * (more > 0)


def render(template: str, **content: Any) -> str:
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
        "some_of": some_of,
        "tail": lambda name: (
            name if len(name) <= _LONGEST_NAME else "…" + name[1 - _LONGEST_NAME :]
        ),
        # By the root, or one weak agent would leave every other cell blank.
        "heat": lambda margin, widest: round(
            0.6 * math.sqrt(min(abs(margin / (widest or 1)), 1)), 2
        ),
    }
    return environment.get_template(template).render(content)

"""The table as a page draws it, for play and for replays alike."""

from importlib import resources
from typing import Any

import jinja2

LONGEST_NAME = 22


def asset(package: str, name: str) -> str:
    return resources.files(package).joinpath(name).read_text("utf-8")


def rendered(package: str, name: str, **content: Any) -> str:
    """A page's template, which may use the macros of felt.html."""
    templates = {name: asset(package, name), "felt.html": asset(__name__, "felt.html")}
    environment = jinja2.Environment(loader=jinja2.DictLoader(templates), autoescape=True)
    return environment.get_template(name).render(content)

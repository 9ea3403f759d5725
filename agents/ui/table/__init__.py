"""The table as a page draws it, for play and for replays alike."""

from collections.abc import Iterable
from importlib import resources
from typing import Any

import jinja2

from chinese_ten_env import Card

from ...text import printable, short_names

LONGEST_NAME = 22


def asset(package: str, name: str) -> str:
    return resources.files(package).joinpath(name).read_text("utf-8")


def rendered(package: str, name: str, **content: Any) -> str:
    """Fill in a page's template, which may use the macros of felt.html."""
    templates = {name: asset(package, name), "felt.html": asset(__name__, "felt.html")}
    environment = jinja2.Environment(loader=jinja2.DictLoader(templates), autoescape=True)
    return environment.get_template(name).render(content)


def names_of(cards: Iterable[Card]) -> list[str]:
    return [card.name for card in cards]


def seat_names(agents: Iterable[str], longest: int = LONGEST_NAME) -> list[str]:
    """Each agent's name, shortened to one line. Equal or blank names get their seat's number."""
    names = [printable(name).replace("\n", "\\n") for name in agents]
    names = list(map(short_names(names, longest).__getitem__, names))
    return [
        name if name.strip() and names.count(name) == 1 else f"{name} #{seat}"
        for seat, name in enumerate(names)
    ]

"""A game as one HTML page that needs nothing else."""

from importlib import resources
from typing import Any

import jinja2

from chinese_ten_env.rendering.suits import outline

from .frames import Frame, Slideshow


def page_of(replay: Slideshow) -> str:
    template = jinja2.Environment(autoescape=True).from_string(_asset("page.html"))
    return template.render(
        replay=replay,
        frames=[_frame_json(frame) for frame in replay.frames],
        suits=[" ".join(f"{x:.3f},{y:.3f}" for x, y in outline(suit)) for suit in range(4)],
        style=_asset("page.css"),
        script=_asset("page.js"),
    )


def _asset(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text("utf-8")


def _frame_json(frame: Frame) -> dict[str, Any]:
    scene, opinion = frame.scene, frame.opinion
    seats = [vars(seat) for seat in scene.seats]
    turns = [{"seat": t.seat, "moves": [move._asdict() for move in t.moves]} for t in scene.turns]
    return {
        "scene": {**vars(scene), "seats": seats, "turns": turns},
        "caption": frame.caption,
        "chosen": frame.chosen,
        "costly": frame.costly,
        "opinion": opinion
        and {
            "verdict": opinion.verdict,
            "best": opinion.best,
            "cards": [(card, text, opinion.shares[card]) for card, text in opinion.labels.items()],
        },
    }

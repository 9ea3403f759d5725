"""What `analyse` found, in words and as a page."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from chinese_ten_env import Card
from chinese_ten_env.rendering.words import face

from .pages import render, scale

Entry = Mapping[str, Any]


def is_analysis_page(file: Path) -> bool:
    with open(file, "rb") as opened:
        return b"<title>Chinese Ten analysis" in opened.read(1000)


def analysis_page(result: Entry) -> str:
    def along(parts: Sequence[Entry]) -> Any:
        return scale([0, *(end for part in parts for end in part["ci95"])])

    return render(
        "analysis.html",
        {},
        result=result,
        verdict=analysis_verdict(result),
        along={name: along(result[name]) for name in ("by_kind", "by_turn")},
        face=lambda name: face(Card(name)),
    )


def analysis_verdict(result: Entry) -> str:
    """The whole margin, and its costliest parts if their intervals show a loss."""
    agent, reference, (low, high) = result["agent"], result["reference"], result["ci95"]
    margin, error = result["margin"], f"± {(high - low) / 2:.2f} points a deal"
    verb = "loses" if high < 0 else "gains"
    verdict = f"{agent} {verb} {abs(margin):.2f} {error} against {reference}."
    if low <= 0 <= high:
        verdict = f"These deals don't separate {agent} from {reference}: {margin:+.2f} {error}."
    kind, turn = (
        min(result[key], key=lambda part: part["margin"]) for key in ("by_kind", "by_turn")
    )
    losses = [
        f"{name} ({part['margin']:+.2f})"
        for name, part in (
            (f"kind of decision is {kind['kind']!r}", kind),
            (f"turn is {turn['turn']}", turn),
        )
        if part["ci95"][1] < 0
    ]
    return verdict + f" Its costliest {', and its costliest '.join(losses)}." * bool(losses)

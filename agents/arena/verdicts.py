"""The sentence that a report starts with: who is best, and whether the gap is real."""

from collections.abc import Mapping, Sequence
from typing import Any

from .pages import some_of

Entry = Mapping[str, Any]


def tournament_verdict(ladder: Sequence[Entry], names: Mapping[str, str]) -> str:
    first, second = ladder[:2]
    best, gap = names[first["agent"]], first["rating"] - second["rating"]
    lead = f"{gap:.2f} points a deal ahead of {names[second['agent']]}"
    if close := [names[name] for name in first["not_separated_from"]]:
        return (
            f"No clear winner: {best} is first, {lead}, but the gap to {some_of(close, 3)} may be "
            "luck. More deals would tell."
        )
    return f"{best} is best, {lead}, and the gap is real at 95%."


def upsets(results: Mapping[str, Any]) -> list[Entry]:
    """The pairs whose own games clearly favour the one that is lower on the ladder."""
    places = {entry["agent"]: place for place, entry in enumerate(results["ladder"])}
    return [
        pair
        for pair in results["pairs"]
        if pair["separated"]
        and pair["margin"] > 0
        and places[pair["agent"]] > places[pair["against"]]
    ]


def sweep_verdict(entries: Sequence[Entry], names: Mapping[str, str]) -> str:
    """Of one game's configs, best first."""
    first, best = entries[0], names[entries[0]["config"]]
    by_wins = "win_share" in first
    figure = (
        f"a win share of {first['win_share']:.1%}"
        if by_wins
        else f"a margin of {first['margin']:+.2f}"
    )
    if len(entries) == 1:
        return f"{best} has {figure}."
    if min(entry["seeds"] for entry in entries) < 2:
        return f"{best} is first, with {figure}, but one seed can't tell whether the gap is real."
    if close := [names[name] for name in first["not_separated_from"]]:
        return (
            f"No clear winner: {best} is first, with {figure}, but the gap to {some_of(close, 3)} "
            "may be luck. More seeds would tell."
        )
    second = names[entries[1]["config"]]
    return f"{best} is best, with {figure}, and its lead on {second} is real at 95%."

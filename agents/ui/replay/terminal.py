"""Listing a file's games, and stepping through one, in the terminal."""

import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rich.console import Console

from chinese_ten_env import Card, InputError
from chinese_ten_env.core.errors import brief
from chinese_ten_env.records import Record, RecordError, read_records
from chinese_ten_env.records.reading import MAX_BAD_FIRST_LINES
from chinese_ten_env.rendering.words import face, points_text

from ...text import printable
from ..console import console, print_cards, show_error
from ..table import match_winners_text, seat_names
from .frames import belief_text

HELP = "Enter: next, b: back, a number: that move, c: next costly move, e: end, q: quit."
_CARD_NAME = re.compile(r"\b[A2-9TJQK][CDHS]\b")


def step_through(replay: dict[str, Any], out: Console) -> None:
    """Show a result of `replay` by typed commands. If nobody can type, print all of it."""
    frames, at, out.soft_wrap = replay["frames"], 0, True
    typed = sys.stdin is not None and sys.stdin.isatty()
    print_cards(out, replay["title"], "bold")
    if replay["explanation"]:
        print_cards(out, f"{replay['headline']}.", "bold")
        print_cards(out, replay["explanation"])
    _show(out, frames[0])
    # If the output goes to a file or a pager, nobody would see a prompt.
    unattended = sys.stdin is None or (typed and not sys.stdout.isatty())
    if typed and not unattended:
        print_cards(out, HELP, "dim")
    try:
        while not unattended:
            answer = input("> " if typed else "").strip().lower()
            if answer in ("q", "quit") or (not answer and at == len(frames) - 1):
                break
            try:
                at = _destination(frames, at, answer)
            except InputError as error:
                print_cards(out, str(error), "yellow")
            else:
                _show(out, frames[at])
    except (EOFError, UnicodeDecodeError):
        unattended = not typed
    except KeyboardInterrupt:
        pass
    if unattended:
        for frame in frames[at + 1 :]:
            _show(out, frame)
    if costly := sorted((f for f in frames if f["cost"]), key=lambda frame: -frame["cost"]):
        print_cards(out, "\nThe costliest moves:", "bold")
        for frame in costly:
            print_cards(out, "  {cost:.1f} points. {caption} {verdict}".format_map(frame))


def _destination(frames: Sequence[dict[str, Any]], at: int, answer: str) -> int:
    last = len(frames) - 1
    if answer in ("", "n", "next"):
        return min(at + 1, last)
    if answer in ("b", "back"):
        return max(at - 1, 0)
    if answer in ("e", "end"):
        return last
    if answer in ("c", "costly"):
        marked = [index for index, frame in enumerate(frames) if frame["cost"]]
        if not marked:
            raise InputError("No move is marked as costly. Moves are judged only with --agent.")
        return next((index for index in marked if index > at), marked[0])
    moves = {str(frame["move"]): index for index, frame in enumerate(frames) if frame["move"]}
    if answer in moves:
        return moves[answer]
    if answer.isdigit() and moves:
        raise InputError(f"The moves are {min(moves, key=int)} to {max(moves, key=int)}.")
    raise InputError(f"{brief(answer)} is no command. {HELP}")


def _show(out: Console, frame: dict[str, Any]) -> None:
    print_cards(out, "\n" + _CARD_NAME.sub(lambda name: face(Card(name[0])), frame["position"]))
    mark, style = ("Costly! ", "bold yellow") if frame["cost"] else ("", "bold")
    print_cards(out, f"{mark}{frame['caption']} {frame['verdict']}".rstrip(), style)
    if (result := frame["result"]) and len(result["headings"]) > 2:
        for row in result["rows"]:
            figures = map(" ".join, zip(result["headings"], row["cells"], strict=True))
            print_cards(out, f"  {row['place']} {row['name']}: {', '.join(figures)}")
    if len(labels := frame["labels"]) > 1:
        print_cards(out, "  " + ", ".join(f"{face(Card(card))} {labels[card]}" for card in labels))
    for belief in frame["beliefs"]:
        print_cards(out, f"  {belief_text(belief)}")


def list_games(path: Path) -> None:
    """Print each game's number, margins and any match's winner, and each bad line's fault."""
    out, good, bad = console(), 0, 0

    def report(error: RecordError) -> None:
        nonlocal bad
        bad += 1
        show_error(str(error))
        if not good and bad == MAX_BAD_FIRST_LINES:
            raise InputError(f"No game was found at the start of {path}. Is it the right file?")

    for good, record in enumerate(read_records(path, report), 1):
        out.print(f"{good + bad}  {record.rules.name}: {_outcome(record)}", soft_wrap=True)
    if bad:
        raise InputError(f"Bad lines: {bad:,}. Good games, which you can still use: {good:,}.")
    if not good:
        out.print(printable(f"{path} holds no games."), soft_wrap=True)


def _outcome(record: Record) -> str:
    names, result = seat_names(record.agents, sys.maxsize), record.result
    if result is None:
        return f"{', '.join(names)}; unfinished"
    margins = (points_text(margin, signed=True) for margin in result.margins)
    text = ", ".join(f"{name} {margin}" for name, margin in zip(names, margins, strict=True))
    if result.forfeit is not None:
        text += f"; {names[result.forfeit]} forfeited"
    return f"{text}; {match_winners_text(record, names)}" if record.match_length > 1 else text

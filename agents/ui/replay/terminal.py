"""Stepping through a game in the terminal."""

import re
import sys
from collections.abc import Sequence

from rich.console import Console
from rich.text import Text

from chinese_ten_env import Card, InputError
from chinese_ten_env.core.errors import brief
from chinese_ten_env.rendering.scene import scene_text
from chinese_ten_env.rendering.words import face

from .frames import Frame, Slideshow

HELP = "Enter: next, b: back, a number: that move, c: next costly move, e: end, q: quit."
_CARD_NAME = re.compile(r"\b[A2-9TJQK][CDHS]\b")
_CARD_STYLES = {"♦♥": "bold red3 on bright_white", "♣♠": "bold grey0 on bright_white"}


def step_through(replay: Slideshow, out: Console) -> None:
    """Follow commands from standard input. With nobody to give any, print the whole game."""
    frames, at = replay.frames, 0
    typed = sys.stdin is not None and sys.stdin.isatty()
    _say(out, replay.title, "bold")
    if replay.explanation:
        _say(out, f"{replay.headline}.", "bold")
        _say(out, replay.explanation)
    _show(out, frames[0])
    # Output that goes to a file or a pager would take the prompt with it.
    unattended = sys.stdin is None or (typed and not sys.stdout.isatty())
    if typed and not unattended:
        _say(out, HELP, "dim")
    try:
        while not unattended:
            answer = input("> " if typed else "").strip().lower()
            if answer in ("q", "quit") or (not answer and at == len(frames) - 1):
                break
            try:
                at = _destination(frames, at, answer)
            except InputError as error:
                _say(out, str(error), "yellow")
            else:
                _show(out, frames[at])
    except (EOFError, UnicodeDecodeError):
        unattended = not typed
    except KeyboardInterrupt:
        pass
    if unattended:
        for frame in frames[at + 1 :]:
            _show(out, frame)
    if costly := replay.costliest:
        _say(out, "\nThe costliest moves:", "bold")
        for frame in costly:
            _say(out, f"  {frame.cost:.1f} points. {frame.summary.removeprefix('Costly! ')}")


def _destination(frames: Sequence[Frame], at: int, answer: str) -> int:
    last = len(frames) - 1
    if answer in ("", "n", "next"):
        return min(at + 1, last)
    if answer in ("b", "back"):
        return max(at - 1, 0)
    if answer in ("e", "end"):
        return last
    if answer in ("c", "costly"):
        marked = [index for index, frame in enumerate(frames) if frame.cost]
        if not marked:
            raise InputError(
                "No move is marked as costly. That takes an --agent, and a clear cost."
            )
        return next((index for index in marked if index > at), marked[0])
    moves = {str(frame.move): index for index, frame in enumerate(frames) if frame.move}
    if answer in moves:
        return moves[answer]
    if answer.isdigit() and moves:
        raise InputError(f"The moves are {min(moves, key=int)} to {max(moves, key=int)}.")
    raise InputError(f"{brief(answer)} is no command. {HELP}")


def _show(out: Console, frame: Frame) -> None:
    out.print()
    # The scene's last line, whose turn it is, gives way to what was then done.
    _say(
        out,
        _CARD_NAME.sub(
            lambda name: face(Card(name[0])), scene_text(frame.scene).rpartition("\n")[0]
        ),
    )
    _say(out, frame.summary, "bold yellow" if frame.cost else "bold")
    if frame.result and len(frame.result["headings"]) > 2:
        for row in frame.result["rows"]:
            figures = map(" ".join, zip(frame.result["headings"], row["cells"], strict=True))
            _say(out, f"  {row['place']} {row['name']}: {', '.join(figures)}")
    if frame.opinion and len(frame.opinion.labels) > 1:
        _say(
            out,
            "  " + ", ".join(f"{face(card)} {text}" for card, text in frame.opinion.labels.items()),
        )


def _say(out: Console, message: str, style: str = "") -> None:
    text = Text(message, style)
    for suits, colours in _CARD_STYLES.items():
        text.highlight_regex(f"(10|[2-9AJQK])[{suits}]", colours)
    out.print(text, soft_wrap=True)

"""Playing in the terminal."""

import contextlib
import sys
from functools import partial

from rich.console import Console

from chinese_ten_env import Card, InputError, Move, View
from chinese_ten_env.core.cards import parse_cards
from chinese_ten_env.core.errors import brief
from chinese_ten_env.core.view import opening_piles, opening_table, stock_left
from chinese_ten_env.rendering.words import (
    OTHER,
    YOU,
    face,
    faces,
    lay_text,
    move_text,
    points_text,
)

from ...analysis.advice.wording import effect, reason
from ..console import add_row, plain_table, print_cards
from ..table import gain_text
from .rules_text import rules_text
from .session import Session, on_hangup

HELP = "Type a card, such as 10h, or: hint, piles, rules, quit."
_HINT_CARDS = 3


def play_in_terminal(session: Session, out: Console) -> None:
    """Play one game, or until the person leaves."""
    if sys.stdin.isatty():
        with contextlib.suppress(ImportError):  # Windows has its own line editing.
            import readline  # noqa: F401
    # A closed terminal may fail a write first, and send its signal while the game is being saved.
    is_playing = True
    with on_hangup(lambda: _leave() if is_playing else None):
        try:
            try:
                _Terminal(session, out).run()
            finally:
                is_playing = False
        except (EOFError, KeyboardInterrupt):
            session.save()  # First, since the terminal may be gone.
            out.print("\nYou left the table.")
        finally:
            session.save()


def _leave() -> None:
    raise KeyboardInterrupt


class _Terminal:
    def __init__(self, session: Session, out: Console) -> None:
        self._session, self._out, self._say = session, out, partial(print_cards, out)
        self._rules, self._names = session.setup.rules, session.names

    def run(self) -> None:
        session, rules = self._session, self._rules
        self._say(f"Chinese Ten, {rules.name}: par is {points_text(rules.par)}.", "bold")
        self._say(HELP)
        while True:
            self._play_deal()
            self._show_result()
            if session.over:
                return
            self._read("Press Enter for the next deal. ")
            session.next_deal()

    def _play_deal(self) -> None:
        session, view = self._session, self._session.view
        if session.setup.deals > 1:
            self._out.print()
            self._out.rule(f"Deal {session.deal_number} of {session.setup.deals}", style="dim")
        for name, pile in zip(self._names, opening_piles(view), strict=True):
            if pile:
                self._say(f"The dealer's four, {faces(pile)}, go to {name}.")
        if view.history:
            self._say(f"\nThe opening table is {faces(opening_table(view))}.")
        shown = 0
        while True:
            view = session.view
            settled = len(view.history) - (view.pending is not None)
            for move in view.history[shown:settled]:
                self._show_move(view, move)
            shown = settled
            if session.deal_over:
                return
            self._show_position(view)
            session.play(self._choose(view))

    def _choose(self, view: View) -> Card:
        verb = "Play" if view.pending is None else "Take"
        only = view.legal[0] if len(view.legal) == 1 else None
        while True:
            answer = self._read(f"{verb}> " if only is None else f"{verb} [{face(only)}]> ")
            if answer.lower() in ("hint", "h", "?"):
                self._show_hint(view)
            elif answer.lower() in ("piles", "pile", "p"):
                self._show_piles(view)
            elif answer.lower() in ("rules", "r"):
                self._say("\n".join(rules_text(self._session.setup)))
            elif not answer and only is not None:
                return only
            elif not answer or answer.lower() == "help":
                self._say(HELP)
            else:
                try:
                    return self._session.legal_card(_one_card(answer))
                except InputError as error:
                    self._say(str(error), "yellow")

    def _read(self, prompt: str) -> str:
        try:
            answer = input(prompt).strip()
        except UnicodeDecodeError:
            answer = "\N{REPLACEMENT CHARACTER}"
        if not sys.stdin.isatty():
            self._say(answer[:80])  # Echo it, so that a transcript reads as if it was typed.
        if answer.lower() in ("quit", "exit"):
            _leave()
        return answer

    def _show_move(self, view: View, move: Move) -> None:
        verbs = OTHER if move.seat else YOU
        line = f"  {self._names[move.seat]} {move_text(move, verbs, ' and ')}"
        self._say(f"{line}: {gain_text(view, move)}" if move.taken else line)

    def _show_position(self, view: View) -> None:
        if view.pending is not None:
            laid = lay_text(view.pending, view.history[-1].flipped, YOU)
            self._say(f"  You {laid}. Take {faces(view.legal, ' or ')}?")
            return
        points = ", ".join(f"{n}: {p}" for n, p in zip(self._names, view.points, strict=True))
        bottom = "" if view.bottom is None else f", {face(view.bottom)} at the bottom"
        self._say(f"\nPoints  {points} (par {points_text(self._rules.par)})")
        self._say(f"Stock   {stock_left(view)}{bottom}")
        self._say(f"Table   {faces(view.table, '  ') or 'empty'}")
        marked = (face(card) + ("*" if view.matches(card) else " ") for card in view.hand)
        self._say(f"Hand    {' '.join(marked).rstrip()}")
        for card in filter(view.matches, view.hand):
            self._say(f"      * {face(card)} {effect(view, card)}", "green")

    def _show_piles(self, view: View) -> None:
        for name, pile, points in zip(self._names, view.piles, view.points, strict=True):
            paid = points - sum(map(view.value, pile))
            bonus = f", and {paid:+} for the red fives" if paid else ""
            self._say(f"  {name}: {faces(pile) or 'nothing yet'}{bonus}")

    def _show_hint(self, view: View) -> None:
        try:
            with self._out.status("Thinking"):
                advice = self._session.hint()
        except InputError as error:  # A hint that fails must not cost the game.
            self._say(f"No hint. {error}", "yellow")
            return
        self._say(f"Hint: {reason(view, advice)}", "cyan")
        for card, _, gap, *_ in advice.cards[1:_HINT_CARDS]:
            self._say(f"  {face(card)} costs {-gap.mean:z.1f} ± {gap.half_width:.1f} points more")

    def _show_result(self) -> None:
        result = self._session.scores.deal_result()
        table = plain_table([result["ranking"], "player"], result["headings"])
        for row in result["rows"]:
            add_row(table, row["place"], row["name"], *row["cells"])
        self._out.print(table)
        self._say("\n".join(result["outcomes"]), "bold")
        if problem := self._session.records.problem:
            self._say(problem, "yellow")


def _one_card(answer: str) -> Card:
    with contextlib.suppress(ValueError):
        (card,) = parse_cards(answer)
        return card
    raise InputError(f"{brief(answer)} is not a card. {HELP}")

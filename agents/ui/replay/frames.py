"""A record as a row of frames: one before each decision, and one at the end of each deal."""

from dataclasses import dataclass
from typing import Any

from chinese_ten_env import Card, Game
from chinese_ten_env.core.errors import whole_number
from chinese_ten_env.core.view import opening_piles
from chinese_ten_env.records import Record
from chinese_ten_env.rendering.scene import Scene, scene_of
from chinese_ten_env.rendering.words import faces, points_text

from ...players.factory import make_agent
from ...players.specs import AgentLike, name_of
from ...text import printable, short_names
from ..table import LONGEST_NAME
from ..table.scores import Scores, ranked_table
from .deeds import deed_text
from .review import Judge, Opinion, review


@dataclass(frozen=True)
class Frame:
    scene: Scene
    deed: str
    """What happens in it."""
    move: int | None = None
    """The decision's number in the whole game, from 1; None at a deal's end."""
    chosen: Card | None = None
    opinion: Opinion | None = None
    dealers_four: tuple[Card, ...] = ()
    result: dict[str, Any] | None = None

    @property
    def caption(self) -> str:
        return f"Move {self.move}: {self.deed}" if self.move else self.deed

    @property
    def cost(self) -> float:
        """0 unless it is marked."""
        return self.opinion.cost if self.opinion and self.opinion.costly else 0.0

    @property
    def costly_title(self) -> str:
        return f"move {self.move}, {self.cost:.1f} points"

    @property
    def summary(self) -> str:
        verdict = f" {self.opinion.verdict}" if self.opinion else ""
        return f"{'Costly! ' if self.cost else ''}{self.caption}{verdict}"


@dataclass(frozen=True)
class Slideshow:
    title: str
    frames: tuple[Frame, ...]
    explanation: str
    """What the figures mean; empty if no move is judged."""

    @property
    def costliest(self) -> list[Frame]:
        return sorted((frame for frame in self.frames if frame.cost), key=lambda frame: -frame.cost)

    @property
    def headline(self) -> str:
        if self.costliest:
            return f"Costliest: {self.costliest[0].costly_title}"
        return "No move was clearly costly" if self.explanation else ""


def replay_of(
    record: Record,
    *,
    deal: int | None = None,
    seat: int | None = None,
    agent: AgentLike | None = None,
    judge: Judge | None = None,
    seed: int = 0,
) -> Slideshow:
    """The whole game or one deal, with all cards or as `seat` saw it, judged by `agent`."""
    if deal is not None:
        whole_number("--deal", deal, 1, len(record.deals))
    if seat is not None:
        whole_number("--seat", seat, 0, record.players - 1)
    if agent is not None:
        player, name = (
            make_agent(agent, record.players, record.rules, seed),
            _one_line(name_of(agent)),
        )
        judge = Judge.of(player, short_names([name], 2 * LONGEST_NAME)[name], record.rules)

    positions = [(move, game, card) for move, (game, card) in enumerate(record.positions(), 1)]
    shown = {move for move, game, _ in positions if deal in (None, game.view().deals_done + 1)}
    opinions: dict[int, Opinion] = {}
    if judge:  # A figure for each of another seat's cards would show that hand.
        judged = [each for each in positions if each[0] in shown and seat in (None, each[1].mover)]
        opinions = dict(zip((each[0] for each in judged), review(judge, judged, seed), strict=True))

    names, frames, by_deal = short_seat_names(record), [], []
    for move, game, card in positions:
        # In a match the engine would deal on at once.
        after = game.clone()
        after.apply(card, stop_at_deal_end=True)
        if after.done:
            by_deal.append(after.view(0).points)
        if move not in shown:
            continue
        four, note = _dealers_four(game, names)
        deed = note + deed_text(game, after, names)
        frames.append(
            Frame(scene_of(game, seat, names), deed, move, card, opinions.get(move), four)
        )
        if after.done:
            scores = Scores(names, tuple(by_deal), record.rules, record.match_length)
            result = {"outcomes": scores.outcomes(), **scores.deal_table()}
            outcome = " ".join(
                ["Match over." if scores.match_is_over else "Deal over.", *result["outcomes"]]
            )
            frames.append(
                Frame(scene_of(after, seat, names), outcome, dealers_four=four, result=result)
            )
    cut_short = record.result is None or record.result.forfeit is not None
    if cut_short and deal in (None, len(record.deals)):
        frames.append(_early_end(record, seat, names))
    return Slideshow(" vs ".join(names), tuple(frames), judge.explanation if judge else "")


def _dealers_four(game: Game, names: list[str]) -> tuple[tuple[Card, ...], str]:
    """Its cards, and before a deal's first move a sentence on them."""
    view = game.view(0)
    for name, pile in zip(names, opening_piles(view), strict=True):
        if pile:
            note = (
                f"The dealer's four, {faces(pile)}, went to {name}: +{sum(map(view.value, pile))}. "
            )
            return tuple(pile), "" if view.history else note
    return (), ""


def _early_end(record: Record, seat: int | None, names: list[str]) -> Frame:
    game = record.game_at(len(record.actions))
    scene, four = scene_of(game, seat, names), _dealers_four(game, names)[0]
    if record.result is None or record.result.forfeit is None:
        return Frame(scene, "The game was left here.", dealers_four=four)
    points, margins, offender = record.result
    unplayed = " and of each one to come" * (len(record.deals) < record.match_length)
    outcome = (
        f"{names[offender or 0]} forfeits with an illegal card, and gets the worst margin of this "
        f"deal{unplayed}, whatever its pile. The others share the opposite."
    )
    rows = [
        [str(own), points_text(margin, signed=True)]
        for own, margin in zip(points, margins, strict=True)
    ]
    result = {
        "outcomes": [outcome],
        **ranked_table(["points taken", "margin"], names, rows, margins),
    }
    listed = ", ".join(f"{name} {row[1]}" for name, row in zip(names, rows, strict=True))
    return Frame(scene, f"{outcome} Margins: {listed}.", dealers_four=four, result=result)


def seat_names(record: Record) -> list[str]:
    """The agents' names, with the seat added where two are alike."""
    return _with_seats([_one_line(name) for name in record.agents])


def short_seat_names(record: Record) -> list[str]:
    short = short_names(names := [_one_line(name) for name in record.agents], LONGEST_NAME)
    return _with_seats([short[name] for name in names])


def _with_seats(names: list[str]) -> list[str]:
    return [
        name if name.strip() and names.count(name) == 1 else f"{name} (seat {seat})"
        for seat, name in enumerate(names)
    ]


def _one_line(name: str) -> str:
    return printable(name).replace("\n", "\\n")

"""A record as a row of frames: one before each decision, and one at the end of each deal."""

from dataclasses import dataclass

from chinese_ten_env import Card, Game
from chinese_ten_env.core.errors import whole_number
from chinese_ten_env.records import Record
from chinese_ten_env.rendering.scene import Scene, scene_of

from ...players.specs import AgentSpec, make_agent, name_of
from ...text import printable
from .review import Opinion, review


@dataclass(frozen=True)
class Frame:
    scene: Scene
    caption: str
    move: int | None = None
    """The decision's number in the whole game, from 1; None at a deal's end."""
    chosen: Card | None = None
    opinion: Opinion | None = None

    @property
    def costly(self) -> bool:
        return self.opinion is not None and self.opinion.costly

    @property
    def summary(self) -> str:
        verdict = f" {self.opinion.verdict}" if self.opinion else ""
        return f"{'Costly! ' if self.costly else ''}{self.caption}{verdict}"


@dataclass(frozen=True)
class Slideshow:
    title: str
    frames: tuple[Frame, ...]
    explanation: str
    """What the reviewing agent's figures mean; empty without one."""


def replay_of(
    record: Record,
    *,
    deal: int | None = None,
    seat: int | None = None,
    agent: AgentSpec | None = None,
    seed: int = 0,
) -> Slideshow:
    """The whole game or one deal, with all cards or as `seat` saw it, judged by `agent`."""
    if deal is not None:
        whole_number("--deal", deal, 1, len(record.deals))
    if seat is not None:
        whole_number("--seat", seat, 0, record.players - 1)
    decisions = [
        (move, game, card)
        for move, (game, card) in enumerate(record.positions(), 1)
        if deal in (None, game.view().deals_done + 1)
    ]
    opinions, explanation = {}, ""
    if agent is not None:
        # A figure for each of another seat's cards would show that hand.
        judged = [decision for decision in decisions if seat in (None, decision[1].mover)]
        player = make_agent(agent, record.players, record.rules, seed)
        found = review(player, _one_line(name_of(agent)), judged, seed)
        opinions = dict(zip((move for move, _, _ in judged), found.opinions, strict=True))
        explanation = found.explanation

    names, frames = seat_names(record), []
    for move, game, card in decisions:
        scene = scene_of(game, seat, names)
        deed = f"plays {card}" if scene.pending is None else f"takes {card} with {scene.pending}"
        caption = f"Move {move}: {names[game.mover or 0]} {deed}."
        frames.append(Frame(scene, caption, move, card, opinions.get(move)))
        if (ended := _deal_ended_by(game, card)) is not None:
            scene = scene_of(ended, seat, names)
            frames.append(Frame(scene, f"{scene.status}."))
    cut_short = record.result is None or record.result.forfeit is not None
    if cut_short and deal in (None, len(record.deals)):
        scene = scene_of(record.game_at(len(record.actions)), seat, names)
        frames.append(
            Frame(scene, f"{scene.status}." if record.result else "The game was left here.")
        )
    return Slideshow(" vs ".join(names), tuple(frames), explanation)


def seat_names(record: Record) -> list[str]:
    """The agents' names, with the seat added where two are alike."""
    names = [_one_line(name) for name in record.agents]
    return [
        name if name.strip() and names.count(name) == 1 else f"{name} (seat {seat})"
        for seat, name in enumerate(names)
    ]


def _one_line(name: str) -> str:
    return printable(name).replace("\n", "\\n")


def _deal_ended_by(game: Game, card: Card) -> Game | None:
    """The deal's last state, if `card` ends it. In a match the engine would deal on at once."""
    after = game.clone()
    after.apply(card, stop_at_deal_end=True)
    return after if after.done else None

"""A record as a row of frames: one before each move, and one at the end of each deal."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from chinese_ten_env import Card, Game, Move, View
from chinese_ten_env.core.view import opening_piles
from chinese_ten_env.records import Record
from chinese_ten_env.records.record import final_scores, stops_between_deals
from chinese_ten_env.rendering.scene import Scene, scene_of
from chinese_ten_env.rendering.words import OTHER, face, faces, lay_text, points_text, take_text

from ...analysis.advice.wording import holding_text
from ...analysis.beliefs import infer_hands
from ...players.specs import AgentLike, parse_spec
from ..table import Scores, gain_text, match_winners_text, ranked_table, seat_names
from .review import Judge, Opinion


class Frame(NamedTuple):
    deal: int
    """From 1."""
    scene: Scene
    caption: str
    dealers_four: Sequence[Card]
    move: int | None = None
    """The move's number in the whole game, from 1; None at a deal's end."""
    chosen: Card | None = None
    opinion: Opinion = Opinion({})
    result: dict[str, Any] | None = None
    beliefs: Sequence[dict[str, Any]] = ()
    """For each hand that the viewer can't see: its `name`, likeliest `cards`, and those `held`."""

    @property
    def cost(self) -> float:
        return self.opinion.cost

    @property
    def costly_title(self) -> str:
        return f"move {self.move}, {self.cost:.1f} points"


class Replay(NamedTuple):
    title: str
    frames: list[Frame]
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
    deals: range | None = None,
    seat: int | None = None,
    agent: AgentLike | None = None,
    seed: int = 0,
    beliefs: bool = False,
) -> Replay:
    """The whole game or some deals, with all cards or as `seat` saw it, judged by `agent`."""
    deals = deals or range(1, len(record.deals) + 1)
    moves = [(move, game, card) for move, (game, card) in enumerate(record.positions(), 1)]
    shown = {move for move, game, _ in moves if game.view().deals_done + 1 in deals}
    opinions, explanation = {}, ""
    if agent is not None:
        judge = Judge(parse_spec(agent), record.rules, seed)
        # Judging another seat's cards would show its hand.
        judged = [each for each in moves if each[0] in shown and seat in (None, each[1].mover)]
        opinions, explanation = judge.review(judged), judge.explanation

    names, frames, by_deal = seat_names(record.agents), [], []
    for move, game, card in moves:
        after = game.clone()
        after.apply(card, stop_at_deal_end=True)
        if after.done:
            by_deal.append(after.view(0).points)
        if move not in shown:
            continue
        deal, (four, note) = game.view().deals_done + 1, _dealers_four(game.view(0), names)
        caption = f"Move {move}: {note}{names[game.mover or 0]} {_move_text(game, after)}."
        opinion = opinions.get(move, Opinion({}))
        guesses = _beliefs(game, seat, names, seed) if beliefs else []
        scene = scene_of(game, seat, names)
        frames.append(Frame(deal, scene, caption, four, move, card, opinion, None, guesses))
        if after.done:
            scores = Scores(names, by_deal, record.rules, record.match_length, record.win_by)
            result, ended = scores.deal_result(), "Match" if scores.match_is_over else "Deal"
            caption = " ".join([f"{ended} over.", *result["outcomes"]])
            scene = scene_of(after, seat, names, record.win_by)
            frames.append(Frame(deal, scene, caption, four, result=result))
    cut_short = record.result is None or record.result.forfeit is not None
    if cut_short and len(record.deals) in deals and not stops_between_deals(record):
        frames.append(_early_end(record, seat, names))
    return Replay(" vs ".join(names), frames, explanation)


def _beliefs(game: Game, seat: int | None, names: list[str], seed: int) -> list[dict[str, Any]]:
    """What `seat`, or else the mover, can infer of the other hands, beside the truth."""
    seat = game.mover or 0 if seat is None else seat
    hands = infer_hands(game.view(seat), seed=seed).likeliest()
    others = [(seat + place) % game.players for place in range(1, game.players)]
    return [
        {"name": names[other], "cards": likeliest, "held": [c.name for c in game.hands[other]]}
        for other, likeliest in zip(others, hands, strict=False)
        if likeliest
    ]


def belief_text(belief: dict[str, Any]) -> str:
    truth = faces(list(map(Card, belief["held"])))
    return f"{holding_text(belief['name'], belief['cards'])} In truth: {truth}."


def _move_text(before: Game, after: Game) -> str:
    """What the chosen card took, and the flip that followed."""
    earlier, view = before.view(0), after.view(0)
    is_pick = earlier.pending is not None
    first, *flip = view.history[len(earlier.history) - is_pick :]
    return ", then ".join([_lay_text(view, first, is_pick), *(_lay_text(view, m) for m in flip)])


def _lay_text(view: View, move: Move, is_pick: bool = False) -> str:
    laid = lay_text(move.card, move.flipped, OTHER)
    if move.card == view.pending:
        return f"{laid}, which matches {faces(view.matches(move.card), ' or ')}"
    if not move.taken:
        return f"{laid}, which stays"
    took, gain = take_text(move.card, move.taken, OTHER), gain_text(view, move)
    return f"{took} with {face(move.card)} ({gain})" if is_pick else f"{laid} and {took} ({gain})"


def _dealers_four(view: View, names: list[str]) -> tuple[list[Card], str]:
    """The cards that the dealer took from the opening table, and before move one a note on them."""
    for name, pile in zip(names, opening_piles(view), strict=True):
        if pile:
            points = sum(map(view.value, pile))
            note = f"The dealer's four, {faces(pile)}, went to {name}: +{points}. "
            return pile, "" if view.history else note
    return [], ""


def _early_end(record: Record, seat: int | None, names: list[str]) -> Frame:
    deal, game = len(record.deals), record.game_at(len(record.actions))
    scene, four = scene_of(game, seat, names), _dealers_four(game.view(0), names)[0]
    if record.result is None or record.result.forfeit is None:
        return Frame(deal, scene, "The game was left here.", four)
    points, margins, offender = record.result
    unplayed = " and of each one to come" * (deal < record.match_length)
    outcome = (
        f"{names[offender or 0]} forfeits with an illegal card, and gets the worst margin of this "
        f"deal{unplayed}, whatever its pile. The others share the opposite."
    )
    rows = [
        [str(own), points_text(margin, signed=True)]
        for own, margin in zip(points, margins, strict=True)
    ]
    if record.match_length > 1:
        outcome += f" {match_winners_text(record, names)}."
    order = final_scores(record, record.result)
    table = ranked_table(["points taken", "margin"], names, rows, order)
    result = {"outcomes": [outcome], "ranking": "place", **table}
    listed = ", ".join(f"{name} {row[1]}" for name, row in zip(names, rows, strict=True))
    return Frame(deal, scene, f"{outcome} Margins: {listed}.", four, result=result)

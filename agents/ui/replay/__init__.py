"""`replay`: a recorded game as plain data, a GIF, or one HTML page that loads nothing else."""

import io
import os
import re
from pathlib import Path
from typing import Any

from PIL import Image

from chinese_ten_env import InputError
from chinese_ten_env.core.cards import DECK
from chinese_ten_env.core.errors import flag, whole_number
from chinese_ten_env.core.files import write_atomically
from chinese_ten_env.records import read_record
from chinese_ten_env.rendering.picture import Remarks, draw_scene
from chinese_ten_env.rendering.scene import scene_text

from ...players.specs import AgentLike
from ...storage import require_replaceable
from .. import table
from ..table import names_of
from .frames import Frame, Replay, belief_text, replay_of

# Every frame is held in memory, and a GIF's are large.
MAX_DEALS, MAX_GIF_DEALS = 100, 10
_GIF_COMMENT = b"A replay by chinese-ten"
_MOVE_MS, _PAUSE_MS = 1500, 4000
_IN_ASCII = str.maketrans("♣♦♥♠−≈", "CDHS-~")  # The pictures' font has no other characters.
_MODULE_SYNTAX = re.compile(r"^import .*\n|^export ", re.MULTILINE)


def replay(
    file: str | os.PathLike[str],
    game: int = 1,
    *,
    deal: int | None = None,
    seat: int | None = None,
    agent: AgentLike | None = None,
    gif: str | os.PathLike[str] | None = None,
    html: str | os.PathLike[str] | None = None,
    seed: int = 0,
    beliefs: bool = False,
) -> dict[str, Any]:
    """One game of a record file as `frames`: one before each move, and one after each deal.

    `seat` shows only what that seat saw, and `agent` judges each move. `gif` and `html` are files.
    `beliefs` adds what can be inferred of the other hands at each move, beside the truth.
    """
    for path, endings in (gif, (".gif",)), (html, (".html", ".htm")):
        if path is not None:
            if Path(path).suffix.lower() not in endings:
                raise InputError(f"{path} does not end in {endings[0]}. Give a name that does.")
            require_replaceable(path, "replay", is_replay)
    if beliefs and gif is not None:
        raise InputError("A GIF has no room for the beliefs. Use --html, or the terminal.")
    record = read_record(file, game)
    limit = MAX_GIF_DEALS if gif else MAX_DEALS
    if deal is None and len(record.deals) > limit:
        raise InputError(
            f"This match has {len(record.deals):,} deals, and at most {limit} are shown at once. "
            "Choose one with --deal N."
        )
    deals = None
    if deal is not None:
        deal = whole_number("--deal", deal, 1, len(record.deals))
        deals = range(deal, deal + 1)
    if seat is not None:
        whole_number("--seat", seat, 0, record.players - 1)
    shown = replay_of(record, deals, seat, agent, seed, flag("beliefs", beliefs))
    if gif is not None:
        write_atomically(gif, gif_of(shown))
    if html is not None:
        write_atomically(html, page_of(shown))
    about = {"title": shown.title, "headline": shown.headline, "explanation": shown.explanation}
    return {**about, "frames": list(map(_entry, shown.frames))}


def _entry(frame: Frame) -> dict[str, Any]:
    return {
        "move": frame.move,
        "position": scene_text(frame.scene).rpartition("\n")[0],  # The last line names the mover.
        "caption": frame.caption,
        "result": frame.result,
        "cost": frame.opinion.cost,
        "verdict": frame.opinion.verdict,
        "beliefs": list(frame.beliefs),
        "labels": {card.name: label for card, label in frame.opinion.labels.items()},
    }


def is_replay(path: Path) -> bool:
    """Whether this module wrote the file, which may then be replaced."""
    content = path.read_bytes()
    is_page = b"<title>Chinese Ten: " in content and b'id="slider"' in content
    return is_page or _GIF_COMMENT in content


def gif_of(replay: Replay) -> bytes:
    # With one palette and no dithering, what stands still is stored once and does not flicker.
    palette = _palette(replay)
    first, *others = (
        _picture(frame).quantize(palette=palette, dither=Image.Dither.NONE)
        for frame in replay.frames
    )
    durations = [_PAUSE_MS if f.cost or f.move is None else _MOVE_MS for f in replay.frames]
    file = io.BytesIO()
    options = {"duration": durations, "loop": 0, "comment": _GIF_COMMENT}
    first.save(file, "GIF", save_all=True, append_images=others, **options)
    return file.getvalue()


def _picture(frame: Frame) -> Image.Image:
    labels = {card: text.translate(_IN_ASCII) for card, text in frame.opinion.labels.items()}
    legend = "figures: cost in points; ~ is within the noise" if labels else ""
    caption = f"Costly, {frame.cost:.1f} points! " * bool(frame.cost) + frame.caption
    remarks = Remarks(caption.translate(_IN_ASCII), frame.chosen, labels, legend, bool(frame.cost))
    return draw_scene(frame.scene, remarks, flat=True)


def _palette(replay: Replay) -> Image.Image:
    frames = replay.frames
    samples = [_picture(frames[index]) for index in (0, len(frames) // 2, -1)]
    width, height = samples[0].size
    sheet = Image.new("RGB", (width, height * len(samples)))
    for row, sample in enumerate(samples):
        sheet.paste(sample, (0, row * height))
    return sheet.quantize(255, Image.Quantize.MAXCOVERAGE)


def page_of(replay: Replay) -> str:
    def joined(shared: str, own: str) -> str:
        texts = [table.asset(table.__name__, name) for name in shared.split()]
        return "\n".join([*texts, table.asset(__package__, own)])

    first = replay.frames[0].scene
    # The table has seat 0 nearest, so seats are counted from the viewer.
    order = [((first.viewer or 0) + place) % len(first.seats) for place in range(len(first.seats))]
    game = {
        "names": [first.seats[seat].name for seat in order],
        "par": first.par,
        "values": {card.name: first.values[card] for card in DECK},
        "handSize": max(seat.hand_size for seat in first.seats),
        "frames": [_frame_json(frame, order) for frame in replay.frames],
    }
    return table.rendered(
        __package__,
        "page.html",
        replay=replay,
        game=game,
        style=joined("frame.css felt.css cards.css", "page.css"),
        script=_MODULE_SYNTAX.sub("", joined("cards.js board.js scores.js", "page.js")),
    )


def _frame_json(frame: Frame, order: list[int]) -> dict[str, Any]:
    scene, opinion = frame.scene, frame.opinion
    seats = [scene.seats[seat] for seat in order]
    mover = None if scene.mover is None else order.index(scene.mover)
    holder = mover if mover is not None and seats[mover].hand is not None else 0
    return {
        "title": scene.title.removeprefix("Chinese Ten, "),
        "move": frame.move,
        "caption": frame.caption,
        "chosen": None if frame.chosen is None else frame.chosen.name,
        "cost": frame.cost,
        "verdict": opinion.verdict,
        "best": None if opinion.best is None else opinion.best.name,
        "labels": {card.name: text for card, text in opinion.labels.items()},
        "result": frame.result,
        "beliefs": list(map(belief_text, frame.beliefs)),
        "mover": mover,
        "holder": holder,
        "stockOrder": None if scene.stock is None else names_of(scene.stock),
        "bottom": None if scene.bottom is None else scene.bottom.name,
        "scene": {
            "hand": names_of(seats[holder].hand or ()),
            "held": [None if seat.hand is None else names_of(seat.hand) for seat in seats],
            "handSizes": [seat.hand_size for seat in seats],
            "table": names_of(scene.table),
            "piles": [names_of(reversed(seat.pile)) for seat in seats],
            "dealersFour": names_of(frame.dealers_four),
            "points": [seat.points for seat in seats],
            "stock": scene.stock_size,
            "spot": None if scene.pending is None else scene.pending.name,
            "targets": names_of(scene.picks),
        },
    }

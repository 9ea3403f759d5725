"""A game as an animated GIF."""

import io

from PIL import Image

from chinese_ten_env.rendering.picture import Remarks, draw_scene

from .frames import Frame, Slideshow

MARK = b"A replay by chinese-ten"
MOVE_MS, PAUSE_MS = 1500, 4000
_IN_ASCII = str.maketrans("♣♦♥♠−≈", "CDHS-~")  # All that the pictures' typeface has.


def gif_of(replay: Slideshow) -> bytes:
    # With one palette and no dithering, what stands still is stored once and does not flicker.
    palette = _palette(replay)
    first, *others = (
        _picture(frame).quantize(palette=palette, dither=Image.Dither.NONE)
        for frame in replay.frames
    )
    durations = [PAUSE_MS if f.cost or f.move is None else MOVE_MS for f in replay.frames]
    file = io.BytesIO()
    first.save(
        file, "GIF", save_all=True, append_images=others, duration=durations, loop=0, comment=MARK
    )
    return file.getvalue()


def _picture(frame: Frame) -> Image.Image:
    figures = frame.opinion.labels.items() if frame.opinion else ()
    labels = {card: text.translate(_IN_ASCII) for card, text in figures}
    legend = "figures: cost in points; ~ is within the noise" if frame.opinion else ""
    caption = f"Costly, {frame.cost:.1f} points! " * bool(frame.cost) + frame.caption
    remarks = Remarks(caption.translate(_IN_ASCII), frame.chosen, labels, legend, bool(frame.cost))
    return draw_scene(frame.scene, remarks, flat=True)


def _palette(replay: Slideshow) -> Image.Image:
    frames = replay.frames
    samples = [_picture(frames[index]) for index in (0, len(frames) // 2, -1)]
    width, height = samples[0].size
    sheet = Image.new("RGB", (width, height * len(samples)))
    for row, sample in enumerate(samples):
        sheet.paste(sample, (0, row * height))
    return sheet.quantize(255, Image.Quantize.MAXCOVERAGE)

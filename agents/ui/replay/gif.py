"""A game as an animated GIF."""

import io

from PIL import Image

from chinese_ten_env.rendering.painter import Remarks
from chinese_ten_env.rendering.picture import draw_scene

from .frames import Frame, Slideshow

MOVE_MS, PAUSE_MS = 1500, 4000


def gif_of(replay: Slideshow) -> bytes:
    # With one palette and no dithering, what stands still is stored once and does not flicker.
    palette = _palette(replay)
    first, *others = (
        _picture(frame).quantize(palette=palette, dither=Image.Dither.NONE)
        for frame in replay.frames
    )
    durations = [PAUSE_MS if f.costly or f.move is None else MOVE_MS for f in replay.frames]
    file = io.BytesIO()
    first.save(file, "GIF", save_all=True, append_images=others, duration=durations, loop=0)
    return file.getvalue()


def _picture(frame: Frame) -> Image.Image:
    labels = frame.opinion.labels if frame.opinion else {}
    legend = frame.opinion.legend if frame.opinion else ""
    remarks = Remarks(frame.summary, frame.chosen, labels, legend, frame.costly)
    return draw_scene(frame.scene, remarks, flat=True)


def _palette(replay: Slideshow) -> Image.Image:
    frames = replay.frames
    samples = [_picture(frames[index]) for index in (0, len(frames) // 2, -1)]
    width, height = samples[0].size
    sheet = Image.new("RGB", (width, height * len(samples)))
    for row, sample in enumerate(samples):
        sheet.paste(sample, (0, row * height))
    return sheet.quantize(255, Image.Quantize.MAXCOVERAGE)

"""The suits' outlines, in a square from -1 to 1 with y downwards. No font is needed for them."""

from functools import cache

Point = tuple[float, float]
Curve = tuple[Point, Point, Point]

_STEPS = 12

# The right half of each outline, from its top to its bottom: a start, then cubic Bézier curves.
_STEM: tuple[Curve, ...] = (
    ((0.1, 0.72), (0.2, 0.9), (0.36, 1.0)),
    ((0.2, 1.0), (0.1, 1.0), (0.0, 1.0)),
)
_CLUB: tuple[Curve, ...] = (
    ((0.4, -1.0), (0.6, -0.56), (0.27, -0.22)),
    ((0.6, -0.4), (0.96, -0.16), (0.96, 0.2)),
    ((0.96, 0.68), (0.32, 0.82), (0.07, 0.36)),
    *_STEM,
)
_DIAMOND: tuple[Curve, ...] = (
    ((0.22, -0.62), (0.48, -0.28), (0.78, 0.0)),
    ((0.48, 0.28), (0.22, 0.62), (0.0, 1.0)),
)
_HEART: tuple[Curve, ...] = (
    ((0.14, -1.1), (0.94, -1.06), (0.94, -0.38)),
    ((0.94, 0.1), (0.3, 0.48), (0.0, 0.98)),
)
_SPADE: tuple[Curve, ...] = (
    ((0.28, -0.56), (0.88, -0.28), (0.88, 0.2)),
    ((0.88, 0.68), (0.28, 0.8), (0.07, 0.4)),
    *_STEM,
)
_HALVES = ((-1.0, _CLUB), (-1.0, _DIAMOND), (-0.5, _HEART), (-1.0, _SPADE))


@cache
def outline(suit: int) -> tuple[Point, ...]:
    top, curves = _HALVES[suit]
    half = [(0.0, top)]
    for curve in curves:
        controls = (half[-1], *curve)
        half += [_bezier(controls, step / _STEPS) for step in range(1, _STEPS + 1)]
    return (*half, *((-x, y) for x, y in reversed(half)))


def _bezier(controls: tuple[Point, ...], t: float) -> Point:
    weights = ((1 - t) ** 3, 3 * (1 - t) ** 2 * t, 3 * (1 - t) * t**2, t**3)
    x, y = (
        sum(weight * point[axis] for weight, point in zip(weights, controls, strict=True))
        for axis in (0, 1)
    )
    return x, y

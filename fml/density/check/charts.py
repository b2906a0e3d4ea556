"""The check page's small charts, as SVG in which a user's text stays text."""

from html import escape

import numpy as np

from fml.density.arrays import Floats
from fml.density.check.axes import Axis

WIDTH, HEIGHT, MARGIN, LABEL_ROOM = 230, 130, 8, 74
SERIES = ("rows", "samples")
POINTS = 400


def histogram(axis: Axis, sets: tuple[Floats, Floats]) -> str:
    shares, edges = [axis.shares(values) for values in sets], WIDTH * _share_of(axis, axis.edges)
    top, marks = max(np.max(shares), 1e-9), []
    for series, heights in zip(SERIES, shares, strict=True):
        steps = " ".join(
            f"V{HEIGHT * (1 - height / top):.1f} H{edge:.1f}" for height, edge in zip(heights, edges[1:], strict=True)
        )
        marks.append(f'<path class="{series}" d="M0 {HEIGHT} {steps} V{HEIGHT}"/>')
    marks.append(
        f'<text x="-4" y="8" text-anchor="end">{top:.0%}</text><text x="-4" y="{HEIGHT}" text-anchor="end">0</text>'
    )
    return _chart(marks, axis, 40)


def scatter(across: Axis, up: Axis, sets: tuple[Floats, Floats], rng: np.random.Generator) -> str:
    """`sets` are each (2, n)."""
    marks = []
    for series, values in zip(SERIES, sets, strict=True):
        x, y = (
            _share_of(axis, axis.scattered(cells[:POINTS], rng))
            for axis, cells in zip((across, up), values, strict=True)
        )
        inside = (np.abs(x - 0.5) <= 0.5) & (np.abs(y - 0.5) <= 0.5)
        dots = "".join(f"M{WIDTH * a:.1f} {HEIGHT * (1 - b):.1f}h0" for a, b in zip(x[inside], y[inside], strict=True))
        marks.append(f'<path class="dots {series}" d="{dots}"/>')
    for tick, label in zip(_share_of(up, np.array(up.ticks[0])), up.ticks[1], strict=True):
        marks.append(f'<text x="-4" y="{HEIGHT * (1 - tick) + 4:.1f}" text-anchor="end">{escape(label)}</text>')
    return _chart(marks, across, 96)


def _chart(marks: list[str], axis: Axis, left: int) -> str:
    labels = axis.ticks[1]
    slanted = len(labels) * max(map(len, labels), default=0) > 34
    for tick, label in zip(WIDTH * _share_of(axis, np.array(axis.ticks[0])), labels, strict=True):
        turn = ' rotate(-45)" text-anchor="end' if slanted else '" text-anchor="middle'
        marks.append(f'<text transform="translate({tick:.1f} {HEIGHT + 14}){turn}">{escape(label)}</text>')
    box = f"{-left} {-MARGIN} {left + WIDTH + 3 * MARGIN} {HEIGHT + MARGIN + (LABEL_ROOM + 10 if slanted else 22)}"
    return f'<svg viewBox="{box}" role="img"><path class="frame" d="M0 0V{HEIGHT}H{WIDTH}"/>{"".join(marks)}</svg>'


def _share_of(axis: Axis, positions: Floats) -> Floats:
    return (positions - axis.edges[0]) / (axis.edges[-1] - axis.edges[0])

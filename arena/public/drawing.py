"""Draws the admin's Plotly figures as SVG, which spares a visitor the megabytes of plotly.js."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from html import unescape

from arena.admin.charts import Figure
from arena.public.tables import tag

MOST_MARKERS = 150
"""A trace with more points than this is drawn with smaller dots."""
_ACCENT = "var(--accent)"


@dataclass(frozen=True)
class _Axis:
    low: float
    high: float

    @classmethod
    def around(cls, values: Sequence[float], margin: float) -> "_Axis":
        """Return an axis that spans `values`, plus the fraction `margin` of that at each end."""
        room = (max(values) - min(values)) * margin or 1
        return cls(min(values) - room, max(values) + room)

    def percent(self, value: float) -> float:
        """Return the position of `value` on the axis, from 0 to 100."""
        return round(100 * (value - self.low) / (self.high - self.low), 2)

    def ticks(self, most: int) -> list[int]:
        """Return round integers to label the axis with, which divide it into up to `most` steps."""
        least = max((self.high - self.low) / most, 1)
        power = 10 ** math.floor(math.log10(least))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
        return list(range(math.ceil(self.low / step) * step, math.floor(self.high) + 1, step))


def draw(figure: Figure) -> str:
    """Return HTML with an SVG drawing of the lines, markers and bands of a Plotly `figure`.

    The drawing takes the width of its container.
    """
    traces = [trace for trace in figure["data"] if trace["x"][0] is not None]
    x = _Axis.around([value for trace in traces for value in trace["x"]], 0.02)
    y = _Axis.around([value for trace in traces for value in trace["y"]], 0.06)
    grid, shapes, marks = list[str](), list[str](), list[str]()
    for value in y.ticks(7):
        height = f"{100 - y.percent(value):g}%"
        grid.append(tag("line", x1=0, x2="100%", y1=height, y2=height))
        grid.append(tag("text", value, x=-8, y=height, dy=4, text_anchor="end"))
    for value in x.ticks(6):
        place = {"x": f"{x.percent(value)}%", "y": "100%", "dy": 18}
        grid.append(tag("text", _short(value), **place, text_anchor="middle"))
    for trace in traces:
        pairs = zip(trace["x"], trace["y"], strict=True)
        spots = [(x.percent(along), 100 - y.percent(up)) for along, up in pairs]
        points = " ".join(f"{left:g},{top:g}" for left, top in spots)
        if "fill" in trace:
            shapes.insert(0, tag("polygon", points=points, fill=trace["fillcolor"]))
        elif "lines" in trace["mode"]:
            dash, colour = trace.get("line", {}).get("dash", ""), f"stroke: {_colour(trace)}"
            shapes.append(tag("polyline", points=points, class_=dash, style=colour))
        if "markers" in trace["mode"]:
            marks += _markers(trace, spots)
    # Only the inner drawing is stretched, so that letters and dots keep their shape.
    stretched = tag("svg", *shapes, viewBox="0 0 100 100", preserveAspectRatio="none")
    along, up = (figure["layout"][axis]["title"]["text"] for axis in ("xaxis", "yaxis"))
    return tag(
        "figure",
        tag("figcaption", tag("b", up), *_legend(figure)),
        tag("svg", *grid, stretched, *marks, role="img", aria_label=f"{up} by {along.lower()}"),
        tag("p", along),
        class_="plot",
    )


def _markers(trace: Figure, spots: Sequence[tuple[float, float]]) -> list[str]:
    """Return an SVG dot or star for each point, with the point's name and value as a tooltip.

    `spots` are the points' positions, in percent from the left and from the top.
    """
    marks: list[str] = []
    colour = f"fill: {_colour(trace)}"
    for (left, top), name, value in zip(spots, trace["text"], trace["y"], strict=True):
        title = tag("title", f"{value:.0f}: {unescape(name)}")
        x, y = f"{left:g}%", f"{top:g}%"
        if _has_stars(trace):
            marks.append(tag("text", "★", title, x=x, y=y, dy=7, class_="star", style=colour))
        else:
            radius = 3.5 if len(spots) <= MOST_MARKERS else 1.5
            marks.append(tag("circle", title, cx=x, cy=y, r=radius, style=colour))
    return marks


def _legend(figure: Figure) -> list[str]:
    """Return the legend's entries as HTML, except for a trace that is named like the y axis."""
    entries: list[str] = []
    for trace in figure["data"]:
        if (
            trace.get("showlegend", True)
            and trace["name"] != figure["layout"]["yaxis"]["title"]["text"]
        ):
            sign = "★" if _has_stars(trace) else "■" if "fill" in trace else "━"
            key = tag("i", sign, style=f"color: {trace.get('fillcolor') or _colour(trace)}")
            is_drawn = trace["x"][0] is not None
            entries.append(tag("span", key if is_drawn else "", unescape(trace["name"])))
    return entries


def _has_stars(trace: Figure) -> bool:
    return "symbol" in trace.get("marker", {})


def _colour(trace: Figure) -> str:
    return str((trace.get("line") or trace.get("marker") or {}).get("color", _ACCENT))


def _short(number: int) -> str:
    """Return an axis label for `number`, such as `1.5k` or `2M` if that is exact."""
    for size, letter in ((10**9, "G"), (10**6, "M"), (10**3, "k")):
        if abs(number) >= size and number % (size // 10) == 0:
            return f"{number / size:g}{letter}"
    return f"{number:,}"

"""Build the admin's charts as plotly.js figures. `charts.js` adds the colours of the theme."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from html import escape
from typing import TYPE_CHECKING, Any

from django.utils import timezone

from matches.experiments.screen import Screen
from matches.experiments.sprt import SprtTest
from matches.models import Stage
from matches.rating.sprt import Sprt
from matches.selectors.standings import Standing
from matches.selectors.tunings import Point
from registry.models import Reign

if TYPE_CHECKING:
    from matches.rating.fit import Fitted

Figure = dict[str, Any]
CurvePoint = tuple[int, Standing, "Fitted"]
"""An engine on a rating curve: its x value, its leaderboard row and its fitted rating."""


def figure(traces: list[Figure], x: str, y: str, **layout: Any) -> Figure:
    """Return a figure of `traces` with the axis titles `x` and `y`. `layout` adds settings."""
    axes = {"xaxis": {"title": {"text": x}}, "yaxis": {"title": {"text": y}}}
    for name, settings in layout.items():
        axes[name] = axes.get(name, {}) | settings
    return {"data": traces, "layout": {"showlegend": len(traces) > 1, **axes}}


def _local(moment: datetime) -> str:
    return f"{timezone.localtime(moment):%Y-%m-%d %H:%M:%S.%f}"


def rating(history: Sequence[tuple[datetime, float]]) -> Figure | None:
    """Return a chart of an engine's Elo over time, or None if `history` has under two points."""
    if len(history) < 2:
        return None
    trace = {
        "x": [_local(at) for at, _ in history],
        "y": [round(value, 1) for _, value in history],
        "mode": "lines",
        "line": {"shape": "hv"},
    }
    return figure([trace], "", "Elo")


def curve(standings: Sequence[Standing]) -> Figure | None:
    """Return the learning curve: fitted ratings with 95% bands, one line for each series.

    The x axis is the training step, and engines without one are left out. If no rated engine has
    one, it is the order of registration within a series. Only the largest group of engines that
    games connect is drawn. Return None if that leaves fewer than two.
    """
    rated = [(row, row.fitted) for row in standings if row.fitted]
    stepped = [(row, fit) for row, fit in rated if row.engine.step is not None]
    if len(candidates := stepped or rated) < 2:
        return None
    # Ratings of different groups are not on one scale, so only the largest group is drawn.
    [(group, size)] = Counter(fit.group for _, fit in candidates).most_common(1)
    if size < 2:
        return None
    drawn = {row.engine.pk: fit for row, fit in candidates if fit.group == group}
    by_series: dict[str, list[Standing]] = {}
    for row in sorted(standings, key=lambda row: row.order):
        by_series.setdefault(row.engine.series, []).append(row)
    traces: list[Figure] = []
    for number, (series, rows) in enumerate(by_series.items()):
        points = [
            (row.engine.step or 0 if stepped else place, row, drawn[row.engine.pk])
            for place, row in enumerate(rows, 1)
            if row.engine.pk in drawn
        ]
        points.sort(key=lambda point: point[0])
        if list(by_series) == [""]:
            traces += _curve_traces(points)
        elif points:
            traces += _series_traces(series, points, hue=(225 + number * 137) % 360)
        elif series:
            has_steps = not stepped or any(row.engine.step is not None for row in rows)
            cause = "no games join it to the others" if has_steps else "it has no steps"
            name = f"{escape(series)} is not drawn: {cause}"
            traces.append({"x": [None], "y": [None], "name": name, "mode": "none"})
    along = [x for trace in traces for x in trace["x"] if x is not None]
    whole = {"dtick": 1} if max(along) - min(along) < 10 else {}
    title = "Step" if stepped else "Order of registration"
    return figure(traces, title, "Fitted rating", xaxis=whole)


def _curve_traces(points: Sequence[CurvePoint]) -> list[Figure]:
    """Return the traces of one curve: its line, stars for any champions, and its 95% band."""
    x, rows, fits = zip(*points, strict=True)
    y = [round(fit.rating, 1) for fit in fits]
    names = [f"{escape(r.engine.pk)} ±{fit.error95:.0f}" for r, fit in zip(rows, fits, strict=True)]
    edges = [[round(fit.rating + side * fit.error95, 1) for fit in fits] for side in (-1, 1)]
    line: Figure = {"x": x, "y": y, "text": names, "name": "Fitted", "mode": "lines+markers"}
    held = [place for place, row in enumerate(rows) if row.was_champion]
    stars: Figure = {key: [line[key][place] for place in held] for key in ("x", "y", "text")}
    stars |= {"name": "Champion", "mode": "markers", "marker": {"symbol": "star", "size": 15}}
    return [line, *([stars] if held else []), _band(x, *edges)]


def _series_traces(series: str, points: Sequence[CurvePoint], hue: int) -> list[Figure]:
    """Return the traces of one curve in the colour `hue`, with `series` as its legend entry."""
    line, *stars, band = _curve_traces(points)
    colour = f"hsl({hue}, 60%, 52%)"
    line |= {"name": escape(series) or "No series", "line": {"color": colour}}
    band |= {"fillcolor": f"hsla({hue}, 60%, 52%, 0.2)", "showlegend": False}
    for trace in stars:
        trace |= {"marker": trace["marker"] | {"color": colour}, "showlegend": False}
    return [line, *stars, band]


def champions(reigns: Sequence[Reign]) -> Figure | None:
    """Return a chart of who was champion when, or None if there were fewer than two `reigns`."""
    if len(reigns) < 2:
        return None
    # Plotly interprets HTML tags in labels, so the names are escaped.
    names = [escape(reign.engine_id) for reign in reigns]
    trace = {
        "x": [*(_local(reign.since) for reign in reigns), _local(timezone.now())],
        "y": [*names, names[-1]],
        "mode": "lines+markers",
        "line": {"shape": "hv"},
    }
    return figure([trace], "", "", yaxis={"type": "category"})


def llr_path(stage: Stage) -> Figure | None:
    """Return a chart of the stage's LLR over its games, or None if the stage is not an SPRT."""
    if not isinstance(stage.experiment, SprtTest):
        return None
    games, values = zip(*stage.points, strict=True)
    path = {"x": games, "y": values, "name": "LLR", "mode": "lines"}
    return figure([path, *_bounds(stage.experiment.sprt, games[-1])], "Games", "LLR")


def patch_paths(stage: Stage, screen: Screen) -> Figure | None:
    """Return a chart of each patch's LLR over a screen's games, or None if all are still 0.

    A patch's line is level while the patch waits to be tested.
    """
    games, *columns = zip(*stage.points, strict=True)
    paths = [
        {"x": games, "y": values, "name": escape(patch.name), "mode": "lines"}
        | {"line": {"color": f"hsl({number * 137 % 360}, 60%, 52%)"}}
        for number, (patch, values) in enumerate(zip(screen.patches, columns, strict=True), 1)
        if any(values)
    ]
    bounds = [bound | {"showlegend": False} for bound in _bounds(screen.sprt, games[-1])]
    return figure([*paths, *bounds], "Games", "LLR") if paths else None


def _bounds(test: Sprt, games: float) -> list[Figure]:
    """Return dashed lines at the SPRT's pass and fail bounds, from 0 to `games`."""
    return [
        {"x": [0, max(games, 2)], "y": [bound] * 2, "name": name, "mode": "lines"}
        | {"line": {"dash": "dash", "color": colour}}
        for name, bound, colour in (
            ("pass", test.upper, "#2f9e6b"),
            ("fail", test.lower, "#d9534f"),
        )
    ]


def pair_counts(pentanomial: Sequence[int]) -> Figure:
    """Return a bar chart of how many pairs gave the candidate 0, ½, 1, 1½ and 2 points."""
    trace: Figure = {"type": "bar", "x": ["0", "½", "1", "1½", "2"], "y": pentanomial}
    trace |= {"text": trace["y"], "textangle": 0}
    return figure([trace], "The candidate's points in a pair", "Pairs", xaxis={"type": "category"})


def parameter_path(path: Sequence[Point], index: int, scale: float) -> Figure:
    """Return a chart of tuned parameter number `index` over the games, with any 95% band.

    The y axis extends about `scale` beyond the values at most, and cuts off a wider band.
    """
    games, values = [point.games for point in path], [point.values[index] for point in path]
    traces = [{"x": games, "y": values, "mode": "lines"}]
    shown = {}
    if path[0].lows:
        lows = [point.lows[index] for point in path]
        highs = [point.highs[index] for point in path]
        traces.append(_band(games, lows, highs))
        # The interval can be thousands of times as wide as the range of the values.
        low, high = max(min(lows), min(values) - scale), min(max(highs), max(values) + scale)
        shown["range"] = [low - scale / 50, high + scale / 50]
    made = figure(traces, "Games", "", yaxis=shown)
    made["layout"]["showlegend"] = False
    return made


def _band(x: Sequence[Any], lows: Sequence[float], highs: Sequence[float]) -> Figure:
    """Return a trace that shades the area between `lows` and `highs`."""
    band: Figure = {"x": [*x, *x[::-1]], "y": [*highs, *lows[::-1]], "name": "95% interval"}
    return band | {"mode": "none", "fill": "toself", "fillcolor": "#7f9fd040", "hoverinfo": "skip"}

"""Charts as Plotly's figure JSON, written directly because its Python classes are slow."""

from base64 import b64encode
from html import escape
from textwrap import wrap
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from twinlift.views.chart import (
    BAD,
    BAND_OPACITY,
    GREY,
    INK,
    MARK_OPACITY,
    MARKERS_A_LINE,
    SHADE_OPACITY,
    Cells,
    Chart,
    Plot,
    Rule,
    Series,
    Shading,
    axis_owners,
    stacked,
)

Json = dict[str, Any]

_FONT = 'Inter, "Segoe UI", Helvetica, Arial, sans-serif'
_TOP, _BOTTOM, _GAP = 32, 42, 68
"""In pixels: above the first chart, below the last, and between two."""
_AXIS = {
    "gridcolor": "rgba(102,114,127,0.16)",
    "zerolinecolor": "rgba(102,114,127,0.35)",
    "ticklabelstandoff": 3,
    "tickfont": {"size": 11, "color": GREY},
    "exponentformat": "power",
    "minexponent": 4,
    "hoverformat": ".5~g",
}
_LOGARITHMIC = {"type": "log", "dtick": 1, "tickformat": "~g"}
_SYMBOLS = ("circle", "square", "triangle-up", "diamond", "triangle-down", "cross", "star", "x")
_MOST_CELLS_WRITTEN = 8
STYLES: dict[str, Json] = {
    "line": {"mode": "lines", "line": {"width": 1.6, "simplify": False}},
    "dashed": {"mode": "lines", "line": {"width": 1.2, "dash": "5px,3px"}},
    "dotted": {"mode": "lines", "line": {"width": 1.3, "dash": "1.5px,2.5px"}},
    "points": {"mode": "markers", "marker": {"size": 6, "opacity": 0.75}},
    "crosses": {"mode": "markers", "marker": {"size": 9, "symbol": "x-thin"}},
    "dots": {"mode": "markers", "marker": {"size": 5, "opacity": 0.4}},
    "estimate": {"mode": "markers", "marker": {"size": 9, "symbol": "diamond"}},
    "bars": {"type": "bar", "marker": {"opacity": 0.8}},
}


def packed(values: ArrayLike) -> Any:
    """An array in Plotly's binary form, in single precision. What that cannot hold becomes NaN."""
    array = np.asarray(values)
    if array.dtype.kind == "U":
        return [_plain(name) for name in array.tolist()]
    array = array.astype(float)
    array = np.where(np.abs(array) < 1e38, array, np.nan).astype("<f4")
    return {"dtype": "f4", "bdata": b64encode(array.tobytes()).decode()}


def figure_json(plot: Plot, height: int = 260) -> Json:
    """`height` is that of each chart's axes, in pixels."""
    charts = stacked(plot)
    total = len(charts) * (height + _GAP) - _GAP
    margin = {"l": 72, "r": 24, "t": _TOP, "b": _BOTTOM}
    layout: Json = {
        "template": {},
        "height": total + _TOP + _BOTTOM,
        "margin": margin,
        "font": {"family": _FONT, "size": 12, "color": INK},
        "showlegend": True,
        "barmode": "overlay",
        "hoverlabel": {"namelength": -1},
        "annotations": [],
        "shapes": [],
    }
    data: list[Json] = []
    for row, (chart, owner) in enumerate(zip(charts, axis_owners(charts), strict=True)):
        n, top = _suffix(row), 1 - row * (height + _GAP) / total
        x = _axis(chart.x_label) if owner == row else _AXIS | {"matches": f"x{_suffix(owner)}"}
        y = _axis(chart.y_title, height // 6) | {"domain": [max(0, top - height / total), top]}
        layout[f"xaxis{n}"] = x | {"anchor": f"y{n}"} | (_LOGARITHMIC if chart.log_x else {})
        layout[f"yaxis{n}"] = y | {"anchor": f"x{n}", "scaleanchor": chart.to_scale and f"x{n}"}
        place = {"x": 1.01, "y": top, "yanchor": "top"}
        layout[f"legend{n}"] = place | {"font": {"size": 11}, "tracegroupgap": 0}
        layout["annotations"] += [_title(chart, n)]
        layout["shapes"] += [_shading(shading, n) for shading in chart.shadings]
        layout["shapes"] += [_rule(rule, n) for rule in chart.rules]
        layout["shapes"] += _marks(chart, n)
        shared = {"xaxis": f"x{n}", "yaxis": f"y{n}", "legend": f"legend{n}"}
        for (series, color), symbol in zip(chart.colored(), chart.symbols(), strict=True):
            traces = _traces(series, color, symbol, chart.names_series)
            data += [shared | {"legendgroup": color + n} | trace for trace in traces]
        if count := len(chart.rows):
            ticks = {"tickvals": list(range(count)), "ticktext": list(map(_plain, chart.rows))}
            plain = {"showgrid": False, "zeroline": False, "automargin": True}
            layout[f"yaxis{n}"] |= ticks | plain | {"range": [count - 0.5, -0.5]}
        if chart.cells:
            data.append(shared | _heat_map(chart.cells))
            for axis in ("xaxis", "yaxis"):
                layout[axis + n] |= {"type": "category", "showgrid": False, "nticks": 9}
    layout["meta"] = _caption(charts[0]) | {"height": height}
    return {"data": data, "layout": layout}


def _caption(chart: Chart) -> Json:
    """What `assets/plots.js` writes around the axes on a page."""
    shapes = {"points": "points", "crosses": "points", "bars": "area"}
    lines = [
        {"name": series.name, "color": c, "shape": shapes.get(series.kind, "line"), "group": c}
        for series, c in chart.colored()
        if series.listed and chart.names_series
    ]
    areas = [
        {"name": shading.name, "color": _faint(shading.color, 2 * SHADE_OPACITY), "shape": "area"}
        for shading in chart.shadings
        if shading.listed
    ]
    events = [
        {"time": mark.time, "text": mark.text, "tone": "bad" if mark.color == BAD else "plain"}
        for mark in chart.marks
    ]
    words = {"title": chart.title, "note": chart.note, "unit": chart.y_label}
    return words | {"legend": lines + areas, "events": events}


def _plain(text: str) -> str:
    """Plotly reads tags in any text, and understands these entities."""
    return escape(text, quote=False)


def _suffix(row: int) -> str:
    return str(row + 1) if row else ""


def _faint(color: str, opacity: float) -> str:
    return f"rgba({','.join(map(str, bytes.fromhex(color[1:])))},{opacity})"


def _axis(label: str, width: int = 200) -> Json:
    text = "<br>".join(map(_plain, wrap(label, width, break_long_words=False)))
    return _AXIS | {"title": {"text": text, "standoff": 6, "font": {"size": 12, "color": GREY}}}


def _title(chart: Chart, n: str) -> Json:
    note = f'   <span style="color:{GREY};font-size:11px">{_plain(chart.note)}</span>'
    place = {"xref": "paper", "x": 0, "xanchor": "left", "yref": f"y{n} domain", "y": 1}
    text = f"<b>{_plain(chart.title)}</b>{note}"
    return place | {"text": text, "yanchor": "bottom", "showarrow": False, "font": {"size": 13}}


def _traces(series: Series, color: str, symbol: int | None, legend: bool) -> list[Json]:
    style = STYLES[series.kind]
    trace = {"type": "scatter", **style, "name": _plain(series.name)}
    trace |= {"x": packed(series.x), "y": packed(series.y), "showlegend": legend and series.listed}
    for part in ("line", "marker"):
        if part in style:
            trace[part] = style[part] | {"color": color}
    if series.kind == "crosses":
        trace["marker"]["line"] = {"width": 2, "color": color}
    if symbol is not None and series.kind == "points":
        trace["marker"]["symbol"] = _SYMBOLS[symbol % len(_SYMBOLS)]
    if symbol is not None and series.kind == "line":
        shape = _SYMBOLS[symbol % len(_SYMBOLS)] + "-open" * (symbol // len(_SYMBOLS) % 2)
        marker = {"symbol": shape, "color": color, "maxdisplayed": MARKERS_A_LINE + symbol % 4}
        trace |= {"mode": "lines+markers", "marker": marker}
    if series.runs is not None:
        trace["customdata"] = np.asarray(series.runs).tolist()
        trace["hovertemplate"] = "Run %{customdata}: %{x}, %{y}<extra></extra>"
    if series.band is None:
        return [trace]
    if series.kind == "estimate":
        below, above = (np.abs(np.subtract(end, series.x)).tolist() for end in series.band)
        return [trace | {"error_x": {"array": above, "arrayminus": below, "color": color}}]
    edge = {"type": "scatter", "mode": "lines", "line": {"width": 0}, "x": trace["x"]}
    edge |= {"showlegend": False, "hoverinfo": "skip"}
    fill = {"fill": "tonexty", "fillcolor": _faint(color, BAND_OPACITY)}
    low, high = map(packed, series.band)
    return [edge | {"y": low}, edge | fill | {"y": high}, trace]


def _heat_map(cells: Cells) -> Json:
    values = np.asarray(cells.values, dtype=float)
    low, high = cells.limits or (None, None)
    single = not np.any(np.isfinite(values) & np.equal(np.array(cells.runs), np.array(None)))
    small = max(values.shape) <= _MOST_CELLS_WRITTEN
    return {
        "type": "heatmap",
        "x": list(map(_plain, cells.x)),
        "y": list(map(_plain, cells.y)),
        "z": [[float(f"{z:.7g}") if np.isfinite(z) else None for z in row] for row in values],
        "zmin": low,
        "zmax": high,
        "customdata": cells.runs,
        "hovertemplate": "Run %{customdata}: " * single + "%{x}, %{y}: %{z:.4~g}<extra></extra>",
        "hoverongaps": False,
        "texttemplate": "%{z:.3~g}" if small else "",
        "xgap": int(small),
        "ygap": int(small),
        "colorscale": [[0, "#eef2f6"], [1, cells.color]],
        "colorbar": {"title": {"text": _plain(cells.unit)}, "thickness": 10, "outlinewidth": 0},
    }


def _marks(chart: Chart, n: str) -> list[Json]:
    """One shape for each colour, since Plotly is slow to draw many."""
    paths: dict[str, str] = {}
    for mark in chart.marks:
        paths[mark.color] = paths.get(mark.color, "") + f"M{mark.time:.8g},0L{mark.time:.8g},1"
    return [_behind(path, n, 1, _faint(color, MARK_OPACITY)) for color, path in paths.items()]


def _behind(path: str, n: str, width: float, color: str) -> Json:
    """A path behind a chart's lines. Its y runs from 0 to 1 up the axes."""
    place = {"xref": f"x{n}", "yref": f"y{n} domain", "layer": "below"}
    return place | {"type": "path", "path": path, "line": {"width": width, "color": color}}


def _rule(rule: Rule, n: str) -> Json:
    label: Json
    if rule.axis == "y":
        place = {"xref": "paper", "x0": 0, "x1": 1, "yref": f"y{n}"}
        place |= dict.fromkeys(("y0", "y1"), float(rule.value))
        label = {"textposition": "end", "yanchor": "top"}
    else:
        place = {"xref": f"x{n}", "yref": f"y{n} domain", "y0": 0, "y1": 1}
        place |= dict.fromkeys(("x0", "x1"), float(rule.value))
        label = {"textposition": "end", "textangle": 0, "xanchor": "left", "yanchor": "top"}
    return place | {
        "type": "line",
        "line": {"color": rule.color, "width": 1, "dash": "dot"},
        "label": label | {"text": _plain(rule.label), "font": {"size": 11, "color": rule.color}},
    }


def _shading(shading: Shading, n: str) -> Json:
    path = "".join(f"M{a:.8g},0L{a:.8g},1L{b:.8g},1L{b:.8g},0Z" for a, b in shading.spans)
    return _behind(path, n, 0.5, color := _faint(shading.color, SHADE_OPACITY)) | {
        "fillcolor": color,
        "name": _plain(shading.name),
        "showlegend": shading.listed,
        "legend": f"legend{n}",
    }

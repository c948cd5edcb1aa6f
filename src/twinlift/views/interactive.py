"""Charts as Plotly's figure JSON, written directly because its Python classes are slow."""

from base64 import b64encode
from html import escape
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from twinlift.views.chart import (
    BAND_OPACITY,
    GREY,
    GRID,
    INK,
    SHADE_OPACITY,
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
    "gridcolor": GRID,
    "zerolinecolor": "#ccd3da",
    "ticklabelstandoff": 3,
    "tickfont": {"size": 11, "color": GREY},
    "exponentformat": "power",
    "minexponent": 4,
    "hoverformat": ".5~g",
}
_LOGARITHMIC = {"type": "log", "dtick": 1, "tickformat": "~g"}
_STYLES: dict[str, Json] = {
    "line": {"mode": "lines", "line": {"width": 1.6, "simplify": False}},
    "dashed": {"mode": "lines", "line": {"width": 1.2, "dash": "5px,3px"}},
    "points": {"mode": "markers", "marker": {"size": 6, "opacity": 0.75}},
    "crosses": {"mode": "markers", "marker": {"size": 9, "symbol": "x-thin"}},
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
    # The side margins are fixed, so that the time axes of separate figures line up.
    margin = {"l": 64, "r": 132, "t": _TOP, "b": _BOTTOM, "autoexpand": False}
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
        y = _axis(chart.y_label) | {"domain": [max(0, top - height / total), top]}
        layout[f"xaxis{n}"] = x | {"anchor": f"y{n}"} | (_LOGARITHMIC if chart.log_x else {})
        layout[f"yaxis{n}"] = y | {"anchor": f"x{n}", "scaleanchor": chart.to_scale and f"x{n}"}
        place = {"x": 1.01, "y": top, "yanchor": "top"}
        layout[f"legend{n}"] = place | {"font": {"size": 11}, "tracegroupgap": 0}
        layout["annotations"] += [_title(chart, n)]
        layout["shapes"] += [_shading(shading, n) for shading in chart.shadings]
        layout["shapes"] += [_rule(rule, n) for rule in chart.rules]
        for series, color in chart.colored():
            shared = {"xaxis": f"x{n}", "yaxis": f"y{n}", "legend": f"legend{n}"}
            shared["legendgroup"] = color + n
            data += [shared | trace for trace in _traces(series, color, chart.names_series)]
    return {"data": data, "layout": layout}


def _plain(text: str) -> str:
    """Plotly reads tags in any text, and understands these entities."""
    return escape(text, quote=False)


def _suffix(row: int) -> str:
    return str(row + 1) if row else ""


def _faint(color: str, opacity: float) -> str:
    return f"rgba({','.join(map(str, bytes.fromhex(color[1:])))},{opacity})"


def _axis(label: str) -> Json:
    return _AXIS | {
        "title": {"text": _plain(label), "standoff": 6, "font": {"size": 12, "color": GREY}}
    }


def _title(chart: Chart, n: str) -> Json:
    note = f'   <span style="color:{GREY};font-size:11px">{_plain(chart.note)}</span>'
    place = {"xref": "paper", "x": 0, "xanchor": "left", "yref": f"y{n} domain", "y": 1}
    text = f"<b>{_plain(chart.title)}</b>{note}"
    return place | {"text": text, "yanchor": "bottom", "showarrow": False, "font": {"size": 13}}


def _traces(series: Series, color: str, legend: bool) -> list[Json]:
    style = _STYLES[series.kind]
    trace = {"type": "scatter", **style, "name": _plain(series.name)}
    trace |= {"x": packed(series.x), "y": packed(series.y), "showlegend": legend and series.listed}
    for part in ("line", "marker"):
        if part in style:
            trace[part] = style[part] | {"color": color}
    if series.kind == "crosses":
        trace["marker"]["line"] = {"width": 2, "color": color}
    if series.band is None:
        return [trace]
    edge = {"type": "scatter", "mode": "lines", "line": {"width": 0}, "x": trace["x"]}
    edge |= {"showlegend": False, "hoverinfo": "skip"}
    fill = {"fill": "tonexty", "fillcolor": _faint(color, BAND_OPACITY)}
    low, high = map(packed, series.band)
    return [edge | {"y": low}, edge | fill | {"y": high}, trace]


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
    return {
        "type": "path",
        "path": "".join(f"M{a:.8g},0L{a:.8g},1L{b:.8g},1L{b:.8g},0Z" for a, b in shading.spans),
        "xref": f"x{n}",
        "yref": f"y{n} domain",
        "layer": "below",
        "line": {"width": 0.5, "color": _faint(shading.color, SHADE_OPACITY)},
        "fillcolor": _faint(shading.color, SHADE_OPACITY),
        "name": _plain(shading.name),
        "showlegend": shading.listed,
        "legend": f"legend{n}",
    }

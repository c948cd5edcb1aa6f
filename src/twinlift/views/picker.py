"""Every logged signal, thinned for `assets/picker.js`, which plots those that the reader picks."""

from typing import Any

import numpy as np

from twinlift.schema.patterns import known_as
from twinlift.views import timeline
from twinlift.views.chart import PALETTE, Chart
from twinlift.views.interactive import STYLES, figure_json, packed
from twinlift.views.page import embedded
from twinlift.views.scales import scale_for
from twinlift.views.signals import Signals
from twinlift.views.thinning import BUCKETS, thinned

CONTROLS = (
    '<input type="search" list="signal-names" aria-label="Signals to plot" autocapitalize="off" '
    'placeholder="Plot any signal: rate.y, rate or *.thrust"><datalist id="signal-names">'
    '</datalist><button class="add">Plot</button>'
)

_BYTES_A_BUCKET, _BYTES_A_SIGNAL = 22, 360
"""Two points of two numbers in base64; and a signal's names, unit and ends."""
_MOST_BYTES, _LEAST_BUCKETS = 3_000_000, 8


def markup(signals: Signals, height: int, room: int) -> str:
    """The signals as an element of about `room` bytes at most."""
    names = [name for name in signals.units if name != "time"]
    share = min(room, _MOST_BYTES) // len(names) - _BYTES_A_SIGNAL
    buckets = int(np.clip(share // _BYTES_A_BUCKET, _LEAST_BUCKETS, BUCKETS))
    blank = timeline.annotated(Chart("", timeline.TIME, "", []), signals)
    data = {
        "signals": [_entry(signals, name, buckets) for name in names],
        "blank": figure_json(blank, height)["layout"],
        "styles": STYLES,
        "colors": PALETTE,
    }
    return embedded(data, "signals")


def _entry(signals: Signals, name: str, buckets: int) -> dict[str, Any]:
    time, values = thinned(signals.time, signals[name], buckets)
    if np.all(values == values[0]):
        time, values = time[[0, -1]], values[[0, -1]]
    factor, unit = scale_for(signals.units[name], np.fmax.reduce(np.abs(values)), name)
    companions = (
        (wanted := signals.wanted(name), "dashed", timeline.role(wanted)),
        (f"estimated.{name}", "dotted", "estimated"),
    )
    return {
        "name": name,
        "knownAs": known_as(name),
        "unit": unit,
        "factor": factor,
        "kind": scale_for(signals.units[name], 1, name)[1],
        "x": packed(time),
        "y": packed(factor * values),
        "beside": [
            {"name": other, "kind": kind, "role": role}
            for other, kind, role in companions
            if other in signals
        ],
    }

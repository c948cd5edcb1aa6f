"""A flight, thinned to what `assets/replay.js` needs to play it."""

from typing import Any

import numpy as np

from twinlift.kernel import Array
from twinlift.schema import NED
from twinlift.views.interactive import packed
from twinlift.views.page import asset, embedded
from twinlift.views.scene import PLACE, Scene
from twinlift.views.signals import Signals
from twinlift.views.thinning import evenly

SCRIPTS = ("space.js", "scene.js", "replay.js")

_MOST_PLACES = 12_000
_MOST_NUMBERS, _MOST_OPERATIONS = 220_000, 40_000_000
"""Limits on the animation data: about 1.2 MB, and a fraction of a second to compute."""
_FRAMES_A_BEAT = 48


def markup(signals: Signals) -> str:
    """The HTML of the 3D view and its controls."""
    return asset("replay.html") + embedded(replay(signals), "replay")


def replay(signals: Signals) -> dict[str, Any]:
    """The root's place against time, and the limbs against time or, if they flap, against phase."""
    scene = Scene(signals.vehicle)
    frames = max(_FRAMES_A_BEAT, min(_MOST_NUMBERS // scene.width, _MOST_OPERATIONS // scene.cost))
    beats = np.array(signals.beats)
    if len(beats):
        beats = beats[evenly(len(beats), max(2, frames // _FRAMES_A_BEAT))]
        kept = [rows[evenly(len(rows), _FRAMES_A_BEAT)] for rows in map(signals.beat_rows, beats)]
        rows = np.concatenate(kept)
        at = np.concatenate([index + signals.cycles[r] % 1 for index, r in enumerate(kept)])
    else:
        rows = evenly(len(signals.time), frames)
        at = signals.time[rows]
    limbs = scene.limbs(lambda name: signals.at(name, rows), len(rows))

    places = _place_rows(signals)

    def table(names: list[str]) -> Any:
        return packed(np.nan_to_num(np.column_stack([signals.at(name, places) for name in names])))

    wanted = [f"wanted.position.{c}" for c in NED]
    return {
        "model": scene.model(scene.strong_force(limbs)),
        "time": packed(signals.time[places]),
        "place": table(PLACE),
        "wanted": table(wanted) if wanted[0] in signals else None,
        "cycles": packed(signals.cycles[places]),
        "beats": beats.tolist(),
        "at": packed(at),
        "limbs": packed(limbs),
    }


def _place_rows(signals: Signals) -> Array:
    """Rows too far apart to follow the body's shake within a beat are all taken at one phase."""
    count, beats = len(signals.time), signals.beats
    if len(beats) < _MOST_PLACES / 8:
        return evenly(count, _MOST_PLACES)
    starts = np.searchsorted(signals.cycles, beats.start + evenly(len(beats), _MOST_PLACES))
    return np.unique(np.r_[0, starts, count - 1])

"""`twinlift import`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from twinlift.api.import_model import import_model
from twinlift.cli.common import AsJson, Force, Settings, aligned, pairs, show
from twinlift.flight.document import parse_value
from twinlift.units import display


def command(
    model: Path,
    /,
    *,
    out: Path,
    settings: Settings = (),
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Make a scenario from a URDF or MJCF model.

    Parameters
    ----------
    model
        The URDF or MJCF file.
    out
        The scenario to write.
    """
    overrides = {key: parse_value(value) for key, value in pairs(settings, "--set").items()}
    summary = import_model(model, out, overrides, force=force).summary
    show(summary, lambda: _text(summary), as_json)


def _text(summary: Mapping[str, Any]) -> str:
    bodies = [(b["name"], _mass(b["mass"]), b["role"]) for b in summary["bodies"]]
    joints = [
        (j["name"], j["type"], _limits(j), j["state"], j["signal"]) for j in summary["joints"]
    ]
    return "\n".join(
        [
            f"{_mass(summary['mass'])}, with {summary['up']} up and {summary['forward']} forward. "
            "If that is wrong, import with --set model.up=AXIS --set model.forward=AXIS",
            "Bodies",
            *aligned(bodies),
            *(["Joints", *aligned(joints)] if joints else []),
            *(f"It needs the MuJoCo engine: {cause}." for cause in summary["couplings"]),
            *(f"Left out: {what}." for what in summary["left_out"]),
            f"Wrote {summary['file']}. Put in your drives, then: twinlift run {summary['file']}",
        ]
    )


def _mass(kilograms: float) -> str:
    return f"{kilograms:.5g} kg" if kilograms >= 1 else f"{1e3 * kilograms:.5g} g"


def _limits(joint: Mapping[str, Any]) -> str:
    unit = "m" if joint["type"] == "slider" else "rad"
    return " to ".join(display(end, unit) for end in joint["limits"] or ()) or "no limits"

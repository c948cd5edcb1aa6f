"""Make the cycle-averaged twin of a flapper."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from twinlift import files
from twinlift.assembly import CommandRole
from twinlift.kernel import Array
from twinlift.plant.beat_model import without_wind
from twinlift.plant.equilibrium import Equilibrium, Flying, speed_scale
from twinlift.plant.linear import linear_model
from twinlift.plant.trim import trimmed
from twinlift.plant.vehicle import Vehicle
from twinlift.scenario.document import Document
from twinlift.scenario.scenario import Scenario
from twinlift.scenario.writing import claim_beside, to_toml
from twinlift.studies.identification import LoadIdentification, twin_tables
from twinlift.studies.modes import modes_of

_KEPT = ("world", "air", "wingbeat", "drag", "gear", "sensors", "estimator", "initial")
"""The tables that mean the same to the twin."""


@dataclass(frozen=True)
class TwinFit:
    """A `twin`, and how well it fits. `lift` was measured at each frequency in `hertz`."""

    twin: Scenario
    hertz: Array
    lift: Array
    summary: Mapping[str, Any]


def fit_twin(scenario: Scenario, out: str | Path | None, force: bool) -> TwinFit:
    if out is not None:
        claim_beside(scenario, out, force)
    with scenario.naming_files():
        rig = LoadIdentification(without_wind(scenario.vehicle.freed))
    data = twin_tables(rig) | _carried_over(scenario)
    twin = Scenario(Document(str(out or f"{scenario.name}-averaged"), data))
    vehicle, averaged = without_wind(twin.vehicle), twin.parts["averaged"].model_dump()
    trim, (hertz, lift) = trimmed(vehicle, Flying()), rig.lift_curve()
    (frequency,) = vehicle.commands_with(CommandRole.FREQUENCY)
    summary = {
        **{n: averaged[n] for n in ("lift_per_hz2", "gimbal_moment", "damping")},
        "hover_frequency": {"resolved": 1 / rig.period, "twin": trim.commands[frequency]},
        "unstable_modes": {
            "resolved": _unstable(rig.vehicle, rig.trim),
            "twin": _unstable(vehicle, trim),
        },
        "lift_error": float(np.abs(averaged["lift_per_hz2"] * hertz**2 / lift - 1).max()),
        "load_errors": rig.errors(vehicle),
        "file": out and str(out),
    }
    if out is not None:
        heading = f"The cycle-averaged twin of {scenario.name}, as `twinlift identify` measured it."
        files.write_text(out, to_toml(twin, heading), force)
    return TwinFit(twin, hertz, lift, summary)


def _carried_over(scenario: Scenario) -> dict[str, Any]:
    """A controller comes with its mission. The twin of an open-loop scenario hovers."""
    data = scenario.document.data
    kept = {name: data[name] for name in _KEPT if name in data}
    if "wingbeat" in kept:  # The twin has the sides' difference among its `controls`.
        kept["wingbeat"] = {k: v for k, v in kept["wingbeat"].items() if k != "difference"}
    if not scenario.control.closed_loop:
        return kept | {"control": {"kind": "wingbeat-lqr"}}
    run = {key: value for key, value in data.get("run", {}).items() if key != "step"}
    return kept | {n: data[n] for n in ("control", "mission") if n in data} | {"run": run}


def _unstable(vehicle: Vehicle, trim: Equilibrium) -> list[list[float]]:
    """The real and imaginary part of each mode that grows, in 1/s, fastest first."""
    model = linear_model(vehicle, trim.state, trim.commands)
    still = 1e-2 * speed_scale(vehicle) / vehicle.gyration
    exponents = (mode.exponent for mode in modes_of(model.A, model.states, model.period))
    return [[s.real, s.imag] for s in exponents if s.real > still and s.imag >= 0]

"""Find a trim, and the linear model, modes and margins about it."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from twinlift.api.plottable import Plottable
from twinlift.api.scenarios import Source, load
from twinlift.errors import InputError, by_text, optional, suggestion
from twinlift.files import refuse_input
from twinlift.kernel import Array
from twinlift.plant.beat_model import BeatMeans, beat_means
from twinlift.plant.equilibrium import Equilibrium, Flying
from twinlift.scenario.scenario import Scenario
from twinlift.scenario.writing import files_read
from twinlift.sim.records.exports import write_mat
from twinlift.studies.derivatives import Derivatives, derivatives_of
from twinlift.studies.linearization import Analysis, analyse, flight_at, holding, trim_of
from twinlift.studies.margins import broken_at
from twinlift.studies.reduction import tustin

if TYPE_CHECKING:
    from twinlift.views.chart import Plot

_MOST_STATES = 24
"""The largest order of a loop for python-control, whose polynomials overflow at higher orders."""


@dataclass(frozen=True)
class Linearization(Analysis, Plottable):
    """The outputs are the states. A flapper's model is discrete, with one step per wingbeat."""

    stability: Derivatives
    means: BeatMeans | None
    """For a flapper: the means over each beat, which are what a once-a-beat law measures."""

    @property
    def derivatives(self) -> dict[str, float]:
        """The stability and control derivatives, such as `M_q` and `Cm_alpha`."""
        return self.stability.values

    @property
    def neutral_point(self) -> float | None:
        """In metres along the body's x axis. It is None without a fixed wing."""
        return self.stability.neutral_point

    @property
    def states(self) -> list[str]:
        return self.model.states

    @property
    def inputs(self) -> list[str]:
        return self.model.inputs

    @property
    def A(self) -> Array:
        return self.model.A

    @property
    def B(self) -> Array:
        return self.model.B

    @property
    def C(self) -> Array:
        return np.eye(len(self.A))

    @property
    def D(self) -> Array:
        return np.zeros_like(self.B)

    @property
    def summary(self) -> dict[str, Any]:
        return {
            "states": self.states,
            "inputs": self.inputs,
            "A": self.A.tolist(),
            "B": self.B.tolist(),
            "period": self.model.period,
            "modes": [[mode.exponent.real, mode.exponent.imag] for mode in self.modes],
            "mode_table": [mode.summary for mode in self.modes],
            "stable": self.stable,
            "problem": self.problem or None,
            "closed_loop_modes": [mode.summary for mode in self.closed_modes],
            "margins": {axis: margins.summary for axis, margins in self.margins.items()},
            "commands": dict(self.trim.commands),
            "attitude": self.trim.attitude if "attitude.w" in self.trim.state else None,
            "equilibrium": self.equilibrium and self.equilibrium.summary,
            "beat_means": self.means and self.means.summary,
        } | self.stability.summary

    def charts(self) -> "Plot":
        from twinlift.views import analysis

        groups = {"open loop": self.modes, "closed loop": self.closed_modes}
        poles = {
            name: np.array([m.exponent for m in modes]) for name, modes in groups.items() if modes
        }
        loops = {
            axis: analysis.LoopResponse(m.frequencies, m.response, m.crossover, m.gain_frequency)
            for axis, m in self.margins.items()
        }
        return [analysis.poles(poles), *(analysis.bode(loops) if loops else [])]

    def to_control(self, axis: str | None = None, *, discrete: bool = False) -> Any:
        """The vehicle as a python-control system or, for an `axis`, the loop broken there.

        The loop is continuous unless `discrete` is set. python-control finds margins from
        polynomials, and those of a discrete loop lose all their digits near z = 1.

        python-control does not allow dots in names, so they are replaced by underscores.
        """
        control = optional("control", "control")
        if axis is None:
            states, inputs = (
                [n.replace(".", "_") for n in ns] for ns in (self.states, self.inputs)
            )
            names = {"states": states, "outputs": states, "inputs": inputs}
            return control.ss(self.A, self.B, self.C, self.D, self.model.period or 0, **names)
        if not self.loop or axis not in self.margins:
            raise InputError(f"there is no '{axis}' loop. {suggestion(axis, self.margins)}")
        if discrete:
            return control.ss(*broken_at(self.loop, axis), self.loop.period)
        reduced = broken_at(self.loop, axis, _MOST_STATES)
        return control.ss(*tustin(reduced, self.loop.period, self.margins[axis].crossover))

    def save(self, path: str | Path, *, force: bool = False) -> Path:
        """Write a MATLAB file, for use with `ss(A, B, C, D, Ts)`."""
        refuse_input(path, self.made_from)
        names = {"states": self.states, "inputs": self.inputs, "outputs": self.states}
        matrices = {name: getattr(self, name) for name in "ABCD"}
        if self.means:
            matrices |= {"C_mean": self.means.C, "D_mean": self.means.D}
            names["mean_outputs"] = self.means.outputs
        return write_mat(matrices | names | {"Ts": self.model.period or 0.0}, path, force)


def linearize(
    scenario: Source,
    speed: float | str | None = None,
    climb: float | str = 0.0,
    hold: Mapping[str, float | str] | None = None,
) -> Linearization:
    """Linearise about hover or straight flight. On a stand or pivot, the start is used.

    With a controller, the models are about the equilibrium of the closed loop. `hold` chooses
    another trim, as for `trim`, and leaves the controller out.
    """
    scenario = load(scenario)
    analysis = analyse(scenario, _asked(scenario, speed, climb, hold))
    stability = derivatives_of(scenario.vehicle, analysis.trim.state, analysis.trim.commands)
    means = beat_means(scenario.vehicle, analysis.trim) if analysis.model.period else None
    return Linearization(
        **vars(analysis), stability=stability, means=means, made_from=files_read(scenario)
    )


def trim(
    scenario: Source,
    speed: float | str | None = None,
    climb: float | str = 0.0,
    hold: Mapping[str, float | str] | None = None,
) -> Equilibrium:
    """Find the trim in hover or in straight flight along the starting heading, in the mean wind.

    `hold` fixes commands, `roll` or `pitch`, as in `{"rotors.*.tilt": "60 deg"}`.
    With no `speed`, a flapper that cannot hover is trimmed in forward flight.
    If no trim exists, a `TwinliftError` says what cannot be balanced and how to correct it.
    """
    scenario = load(scenario)
    return trim_of(scenario, _asked(scenario, speed, climb, hold))


def _asked(
    scenario: Scenario,
    speed: float | str | None,
    climb: float | str,
    hold: Mapping[str, Any] | None,
) -> Flying:
    return holding(scenario, flight_at(scenario, speed, climb), by_text(hold, "--hold"))

"""`twinlift linearize`."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

from twinlift.api.linearize import Linearization, linearize
from twinlift.cli.options import (
    AsJson,
    Force,
    PlotFile,
    ScenarioName,
    Settings,
    defaults_of,
    overrides,
    plotted,
    scenario_from,
)
from twinlift.cli.output import ProgressBar, aligned, cell, show
from twinlift.cli.trim import Climb, Hold, Speed
from twinlift.control.analysis.steady_flight import SteadyFlight
from twinlift.scenario.writing import claim_beside
from twinlift.studies.derivatives import COEFFICIENTS, FLOWS, LOADS, MOTIONS, Derivatives
from twinlift.studies.margins import Margins
from twinlift.studies.modes import Mode

_DEFAULTS = defaults_of(linearize)
_CLOSED_MODES_SHOWN = 12


def command(
    scenario: ScenarioName,
    /,
    *,
    speed: Speed = None,
    climb: Climb = _DEFAULTS["climb"],
    hold: Hold = (),
    out: Path | None = None,
    plot: PlotFile = None,
    settings: Settings = (),
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Compute the linear model, its modes and derivatives, and the stability margins.

    Args:
        out: Save A, B, C, D and the names of the states and inputs in this .mat file.
    """
    loaded, held = scenario_from(scenario, settings), overrides(hold, "--hold")
    if out:
        claim_beside(loaded, out, force)
    with ProgressBar("Linearising"):
        result = plotted(lambda: linearize(loaded, speed, climb, held), loaded, plot, force)
    if out:
        result.save(out, force=force)
    show(result.summary, lambda: _describe(result), as_json)


def _describe(result: Linearization) -> str:
    kind = "Floquet exponents" if result.model.period else "Modes"
    lines = [f"{len(result.states)} states, {len(result.inputs)} inputs. {kind}, commands held:"]
    lines += _mode_table(result.modes)
    lines += _derivative_tables(result.stability, result.inputs)
    if result.means:
        lines += ["", "--json and --out also give the means over a beat of the body's motion."]
    if result.problem:
        lines += ["", f"The closed loop DOES NOT HOLD this flight. {result.problem}"]
    elif result.equilibrium:
        lines += ["", *_equilibrium(result.equilibrium)]
    if result.loop:
        unstable = any(mode.unstable for mode in result.closed_modes)
        moving = [mode for mode in result.closed_modes if mode.damping is not None]
        lines += [
            "",
            f"The closed loop is {'UNSTABLE' if unstable else 'stable'}. Its slowest:",
        ]
        lines += [*_mode_table(moving[:_CLOSED_MODES_SHOWN]), "", *margin_table(result.margins)]
    return "\n".join(lines)


def _equilibrium(flight: SteadyFlight) -> list[str]:
    trim = flight.trim
    rows = [(name, f"{round(value, 6) + 0.0:.4g}") for name, value in trim.commands.items()]
    rows += [(name, f"{round(value, 6) + 0.0:.4g}") for name, value in trim.attitude.items()]
    rows += [("speed", f"{round(math.hypot(*trim.flying.velocity), 6):.4g}")]
    rows += [(name, "saturated") for name in flight.saturated]
    return ["The equilibrium of the closed loop (SI, radians):", *aligned(rows)]


def _mode_table(modes: Sequence[Mode]) -> list[str]:
    rows = [("1/s", "Hz", "damping", "time to", "mostly")]
    for mode in modes:
        real, imaginary, time = (
            round(mode.exponent.real, 3),
            mode.exponent.imag,
            mode.time_to_double,
        )
        if imaginary > -5e-4:
            pair = f" ± {imaginary:.3f}i" if imaginary >= 5e-4 else ""
            change = f"{'double' if time > 0 else 'halve'} {abs(time):.3g} s" if time else "-"
            figures = (f"{mode.frequency:.3f}", cell(mode.damping, "{:.2f}"), change)
            rows.append((f"{real + 0.0:.3f}{pair}", *figures, ", ".join(mode.dominant)))
    return aligned(rows)


def _derivative_tables(found: Derivatives, commands: Sequence[str]) -> list[str]:
    def table(loads: Sequence[str], variables: Sequence[str]) -> list[str]:
        rows = [("", *loads)]
        for variable in (*variables, *commands):
            values = (round(found.values[f"{load}_{variable}"], 4) + 0.0 for load in loads)
            rows.append((variable, *(f"{value:.4g}" for value in values)))
        return aligned(rows)

    lines = []
    if found.values:
        lines += ["", "Derivatives in body axes, per unit of mass or inertia (SI, radians):"]
        lines += table(LOADS, MOTIONS)
    if wing := found.reference:
        if "CL_alpha" in found.values:
            sizes = "{area:.4g} m², a span of {span:.4g} m and a chord of {chord:.4g} m"
            lines += ["", f"Coefficients in stability axes, on {sizes.format(**wing)}:"]
            lines += table(COEFFICIENTS, FLOWS)
        if found.neutral_point is not None:
            margin = f"a static margin of {found.static_margin:.1%} of the mean chord"
            lines += ["", f"The neutral point is at x = {found.neutral_point:.4g} m: {margin}."]
    return lines


def margin_table(margins: Mapping[str, Margins]) -> list[str]:
    forms = {
        "gain_db": ("gain up", "{:.1f} dB"),
        "gain_reduction_db": ("gain down", "{:.1f} dB"),
        "phase_deg": ("phase", "{:.0f}°"),
        "delay": ("delay", "{:.3g} s"),
        "crossover": ("crossover", "{:.3g} Hz"),
    }
    rows = [("", *(label for label, _ in forms.values()))]
    for axis, margin in margins.items():
        rows.append((axis, *(cell(margin.summary[k], form) for k, (_, form) in forms.items())))
    return ["Margins:", *aligned(rows)]

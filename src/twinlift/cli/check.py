"""`twinlift check`."""

import textwrap

from twinlift.api.check import check
from twinlift.cli.linearize import margin_table
from twinlift.cli.options import AsJson, ScenarioName, Settings, scenario_from
from twinlift.cli.output import ProgressBar, aligned, cell, show
from twinlift.cli.trim import command_rows
from twinlift.plant.vehicle import Vehicle
from twinlift.studies.check import Verdict
from twinlift.studies.check.energy import watt_hours
from twinlift.units import display, shown_in

_MOST_LEGS = 12


def command(scenario: ScenarioName, /, *, settings: Settings = (), as_json: AsJson = False) -> int:
    """Find what would prevent a vehicle from flying."""
    loaded = scenario_from(scenario, settings)
    with ProgressBar("Checking"):
        verdict = check(loaded)
    show(verdict.summary, lambda: _describe(verdict, loaded.vehicle), as_json)
    return int(verdict.failed)


def _describe(verdict: Verdict, vehicle: Vehicle) -> str:
    facts = [("Mass", display(verdict.mass, "kg", 5))]
    if verdict.lift_over_weight is not None:
        facts.append(("Lift over weight", f"{verdict.lift_over_weight:.3g} at most"))
    for axis, (least, most) in verdict.authority.items():
        ends = (display(round(x, 12), "N*m", 3) for x in (least, most))
        facts.append((f"Authority in {axis}", " to ".join(ends)))
    if verdict.stall_speed:
        facts.append(("Stall speed", display(verdict.stall_speed, "m/s", 3)))
    if energy := verdict.energy:
        against = "" if energy.usable is None else f", of {watt_hours(energy.usable)} usable"
        facts.append(("Energy", watt_hours(energy.drained or energy.needed) + against))
    if verdict.step:
        facts.append(("Step", display(1e3 * verdict.step, "ms", 3)))
    lines = aligned(facts, indent="")
    if verdict.trim:
        airspeed = display(verdict.airspeed, "m/s", 3)
        heading = f"Level flight at {airspeed}:" if verdict.airspeed else "Hover:"
        lines += ["", heading, *aligned(command_rows(dict(verdict.trim.commands), vehicle))]
    if verdict.effects:
        lines += ["", "Each actuator's effect, in N and in N·m about the centre of mass:"]
        lines += _effect_table(verdict)
    if verdict.margins:
        lines += ["", *margin_table(verdict.margins)]
    if verdict.legs:
        lines += ["", "Legs:", *_leg_table(verdict)]
    remarks = [f"Note: {note}" for note in verdict.notes]
    remarks += [
        f"{f['level'].upper()} {f['key']}: {f['message']}" for f in verdict.summary["findings"]
    ]
    if not verdict.findings:
        remarks.append("Nothing was found that would stop it flying.")
    wrapped = (textwrap.fill(remark, 100, subsequent_indent="  ") for remark in remarks)
    return "\n".join([*lines, "", *wrapped])


def _leg_table(verdict: Verdict) -> list[str]:
    """Of a long mission, the legs with findings come before the others that were trimmed."""
    order = ("error", "warning", "ok", None)
    shown = sorted(verdict.legs, key=lambda leg: order.index(leg.result))[:_MOST_LEGS]
    rows: list[tuple[str, ...]] = [
        ("", "from", "airspeed", "climb", "load", "stall margin", "power", "energy", "")
    ]
    for leg in sorted(shown, key=lambda leg: leg.start):
        rows.append(
            (
                leg.key,
                display(leg.start, "s"),
                *(display(round(v, 3), "m/s", 3) for v in (leg.airspeed, leg.climb_rate)),
                f"{leg.load_factor:.2f} g",
                cell(leg.stall_margin, "{:.0%}"),
                "-" if leg.power is None else display(round(leg.power, 9), "W", 3),
                "-" if leg.energy is None else watt_hours(leg.energy),
                leg.result or "",
            )
        )
    columns = [cells for cells in zip(*rows, strict=True) if set(cells[1:]) != {"-"}]
    more = len(verdict.legs) - len(shown)
    return aligned(zip(*columns, strict=True)) + [f"  and {more:,} more; see --json"] * bool(more)


def _effect_table(verdict: Verdict) -> list[str]:
    rows: list[tuple[str, ...]] = [("", "for", "forward", "right", "down", "roll", "pitch", "yaw")]
    for name, effect in verdict.effects.items():
        scale, unit = shown_in(effect["unit"])
        cells = []
        for values in (effect["force"], effect["moment"]):
            noise = 1e-4 * max(map(abs, values))
            cells += [f"{v / scale:+.4g}" if abs(v) > noise else "0" for v in values]
        rows.append((name, f"+1 {unit}".replace(" °", "°"), *cells))
    return aligned(rows)

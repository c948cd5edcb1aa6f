"""`twinlift trim`."""

from typing import Annotated

from cyclopts import Parameter

from twinlift.api.linearize import trim
from twinlift.cli.options import (
    AsJson,
    ScenarioName,
    Settings,
    defaults_of,
    overrides,
    scenario_from,
)
from twinlift.cli.output import ProgressBar, aligned, show
from twinlift.plant.equilibrium import Equilibrium
from twinlift.plant.vehicle import Vehicle
from twinlift.units import display

_DEFAULTS = defaults_of(trim)
Speed = Annotated[
    str | None,
    Parameter(
        help="Ground speed along the heading; a bare number is in m/s. By default it hovers, "
        "or cruises if it is a flapper that cannot."
    ),
]
Climb = Annotated[
    str | float,
    Parameter(help="Rate of climb; a bare number is in m/s.", allow_leading_hyphen=True),
]
Hold = Annotated[
    tuple[str, ...],
    Parameter(help='Fix a command, roll or pitch, as in "rotors.*.tilt=60 deg". Repeatable.'),
]


def command(
    scenario: ScenarioName,
    /,
    *,
    speed: Speed = None,
    climb: Climb = _DEFAULTS["climb"],
    hold: Hold = (),
    settings: Settings = (),
    as_json: AsJson = False,
) -> None:
    """Find the steady or periodic equilibrium."""
    loaded = scenario_from(scenario, settings)
    with ProgressBar("Trimming"):
        found = trim(loaded, speed, climb, overrides(hold, "--hold"))
    show(found.summary, lambda: _describe(found, loaded.vehicle), as_json)


def command_rows(commands: dict[str, float], vehicle: Vehicle) -> list[tuple[str, str]]:
    return [(n, display(round(v, 6), vehicle.commands[n].unit, 6)) for n, v in commands.items()]


def _describe(found: Equilibrium, vehicle: Vehicle) -> str:
    kind = "A periodic orbit; its attitude is that at phase zero" if found.period else "Steady trim"
    angles = [(name, display(round(x, 6), "rad")) for name, x in found.attitude.items()]
    rows = [*command_rows(dict(found.commands), vehicle), *angles]
    return "\n".join([f"{kind} (residual {found.residual:.1g}).", *aligned(rows)])

"""The options that several commands share."""

from collections.abc import Callable, Iterable
from inspect import signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from cyclopts import Parameter

from twinlift.api.scenarios import Source, load
from twinlift.errors import InputError
from twinlift.scenario.document import parse_value
from twinlift.scenario.scenario import Scenario

if TYPE_CHECKING:
    from twinlift.api.plottable import Plottable

Flag = Annotated[bool, Parameter(negative=())]
ScenarioName = Annotated[str, Parameter(help="A scenario file, a built-in's name, or a saved run.")]
Settings = Annotated[
    tuple[str, ...], Parameter(name="--set", help="Override a key, as KEY=VALUE. Repeatable.")
]
AsJson = Annotated[Flag, Parameter(name="--json", help="Print the result as one JSON object.")]
Force = Annotated[Flag, Parameter(help="Overwrite existing results.")]
Report = Annotated[bool, Parameter(help="Write report.html.")]
Folder = Annotated[
    Path | None, Parameter(help="The folder for the results. The default is a new one under runs.")
]


def defaults_of(function: Callable[..., Any]) -> dict[str, Any]:
    """A command takes its defaults from the function that it calls, and `--help` shows them."""
    return {name: parameter.default for name, parameter in signature(function).parameters.items()}


def pairs(options: Iterable[str], flag: str) -> dict[str, str]:
    """Split the KEY=VALUE texts of a repeatable option."""
    split = [option.partition("=") for option in options]
    for key, equals, _ in split:
        if not equals or not key.strip():
            raise InputError(f"expected KEY=VALUE, not '{key}'", flag)
    return {key.strip(): value for key, _, value in split}


def overrides(settings: Iterable[str], flag: str = "--set") -> dict[str, Any]:
    return {key: parse_value(value) for key, value in pairs(settings, flag).items()}


def scenario_from(source: str, settings: Iterable[str]) -> Scenario:
    return load(source, overrides(settings))


PlotFile = Annotated[
    Path | None, Parameter(help="Save the plot in this file, as .svg, .pdf, .png or .html.")
]
Result = TypeVar("Result", bound="Plottable")


def plotted(work: Callable[[], Result], source: Source, file: Path | None, force: bool) -> Result:
    """Do the work and save its plot. The file is checked before the work starts."""
    if file is None:
        return work()
    from twinlift.scenario.writing import claim_beside
    from twinlift.views.output import claim_picture, save

    claim_beside(load(source), claim_picture(file, force), force)
    result = work()
    save(result.charts(), file, force)
    return result

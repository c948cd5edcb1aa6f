"""`twinlift new`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from twinlift.api.scenarios import new, starter_kind
from twinlift.cli.options import AsJson, Force, ScenarioName, Settings, defaults_of, scenario_from
from twinlift.cli.output import show
from twinlift.errors import command_line

_DEFAULTS = defaults_of(new)


def command(
    file: Path,
    /,
    *,
    source: Annotated[ScenarioName, Parameter(name="--from")] = _DEFAULTS["source"],
    settings: Settings = (),
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Write a scenario file or a starter plug-in, with comments, for you to edit.

    Args:
        file: The file to write. One that ends in .py gets a control law.
    """
    path = new(file, scenario_from(source, settings), force=force)
    run = command_line("run", path)
    if path.suffix.lower() == ".py":  # A plug-in holds no scenario, so the settings go with it.
        changes = (*settings, f"control.kind={starter_kind(path)}")
        options = (word for change in changes for word in ("--set", change))
        run = command_line("run", source, "--plugin", path, *options)
    show({"file": str(path)}, lambda: f"Wrote {path}. Fly it with: {run}", as_json)

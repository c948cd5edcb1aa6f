"""`twinlift export`."""

from pathlib import Path
from typing import Literal

from twinlift.api.export import export
from twinlift.cli.common import AsJson, Force, show


def command(
    kind: Literal["csv", "mat"],
    source: str,
    /,
    *,
    out: Path,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Write a scenario or a run in another tool's format.

    Parameters
    ----------
    source
        A saved run.
    out
        What to write.
    """
    path = export(kind, source, out, force=force)
    show({"file": str(path)}, lambda: f"Wrote {path}", as_json)

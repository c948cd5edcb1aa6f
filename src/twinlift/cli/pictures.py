"""The `--plot FILE` option of the commands whose result has a picture."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, TypeVar

from cyclopts import Parameter

from twinlift.api.pictured import Pictured

PlotFile = Annotated[
    Path | None, Parameter(help="Save the picture here, as .svg, .pdf, .png or .html.")
]
Result = TypeVar("Result", bound=Pictured)


def plotted(work: Callable[[], Result], file: Path | None, force: bool) -> Result:
    """Do the work and save its picture. A file that cannot be written is refused first."""
    if file is None:
        return work()
    from twinlift.views.output import claim_picture, save

    claim_picture(file, force)
    result = work()
    save(result.charts(), file, force)
    return result

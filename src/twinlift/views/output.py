"""Hand a plot to the user: as a Plotly figure, or as a file."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from twinlift import files
from twinlift.views.chart import Plot, stacked
from twinlift.views.interactive import figure_json
from twinlift.views.page import Page

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

_SUFFIXES = (".svg", ".pdf", ".png", ".html")


def claim_picture(path: str | Path, force: bool = False) -> Path:
    """A path to which a plot may be written. Call it before long work, not after."""
    return files.claim_format(path, force, _SUFFIXES, "a plot's name")


def save(plot: Plot, path: str | Path, force: bool = False) -> Path:
    """Write the format that the suffix names."""
    target = claim_picture(path, force)
    if target.suffix.lower() == ".html":
        return Page(target.stem).plots([plot]).save(target, force)
    from twinlift.views import paper

    with files.replacing(target) as draft:
        paper.draw(plot, draft, target.suffix[1:].lower())
    return target


def figure(plot: Plot, out: str | Path | None, force: bool, inputs: Iterable[Path]) -> "Figure":
    """What a result's `plot` method returns. With `out`, the plot is also saved there."""
    from plotly.graph_objects import Figure

    if out is not None:
        files.refuse_input(out, inputs)
        save(plot, out, force)
    return Figure(figure_json(plot, 340 if len(stacked(plot)) == 1 else 180))

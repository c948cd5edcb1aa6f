"""The methods that all results with a plot share."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

    from twinlift.views.chart import Plot


@dataclass(frozen=True)
class Plottable:
    """A subclass defines `charts`. It then has `plot`, and a notebook displays it."""

    made_from: Sequence[Path] = field(default=(), kw_only=True, repr=False)
    """Nothing that it saves may replace one of these files."""

    def charts(self) -> "Plot":
        raise NotImplementedError

    def plot(self, *, out: str | Path | None = None, force: bool = False) -> "Figure":
        """Return a Plotly figure. With `out`, also save it as .svg, .pdf, .png or .html."""
        from twinlift.views.output import figure

        return figure(self.charts(), out, force, self.made_from)

    def _repr_html_(self) -> str:
        from twinlift.views.paper import inline_svg

        return inline_svg(self.charts())

"""What every result that has a picture can do."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

    from twinlift.views.chart import Plot


class Pictured:
    """A subclass gives `charts`. It then has `plot`, and shows itself in a notebook."""

    def charts(self) -> "Plot":
        raise NotImplementedError

    def plot(self, *, out: str | Path | None = None, force: bool = False) -> "Figure":
        """A Plotly figure. With `out`, it is also saved as .svg, .pdf, .png or .html."""
        from twinlift.views.output import figure

        return figure(self.charts(), out, force)

    def _repr_html_(self) -> str:
        from twinlift.views.paper import inline_svg

        return inline_svg(self.charts())

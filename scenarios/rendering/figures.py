"""Shared parts of the plots: figures that need no display, colors, legends and label escaping."""

import io
from collections.abc import Sequence

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from rich.cells import cell_len, set_cell_size

from scenarios.rendering.fonts import escape_missing_glyphs
from scenarios.rendering.formatting import truncate_text

FIGURE_WIDTH = 9.0  # inches
TEXT_COLOR, MUTED_TEXT_COLOR, GRAY = "#1f2933", "#66727f", "#b4bcc4"
# Okabe and Ito's palette, which is distinguishable with color blindness, and three more colors.
COLORS = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442"),
    *("#332288", "#882255", "#999933"),
)


class NotebookFigure(Figure):
    """A figure that is not registered with pyplot, so that a notebook displays it only once."""

    def _repr_png_(self) -> bytes:
        self.savefig(image := io.BytesIO(), format="png", dpi=100)
        return image.getvalue()


def get_or_create_axes(
    ax: Axes | None, height: float, width: float = FIGURE_WIDTH
) -> tuple[Figure, Axes]:
    """Return `ax` and its figure, or a new figure of `width` by `height` inches if it is None."""
    if ax is None:
        ax = NotebookFigure(figsize=(width, height), layout="constrained").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    figure = ax.figure.figure
    assert isinstance(figure, Figure)
    return figure, ax


def escape_label(name: object, width: int = 40) -> str:
    """Truncate `name` to `width` cells, and escape it so that matplotlib parses no mathtext."""
    text = "".join(char if char.isprintable() else "\ufffd" for char in truncate_text(name, width))
    text = escape_missing_glyphs(text)
    if cell_len(text) > width:  # a Chinese character is two cells wide
        text = f"{set_cell_size(text, width - 1)}…"
    return text.replace("$", r"\$")


def add_legend(ax: Axes, handles: Sequence[Artist], labels: Sequence[str]) -> None:
    """Add a legend to the right of `ax`, outside the data area."""
    # matplotlib leaves out a label that starts with an underscore.
    padded_labels = [f" {label}" for label in labels]
    ax.legend(
        handles, padded_labels, loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=9
    )

"""Schematic drawings for the notebooks. They show ideas, and have no numbers behind them."""

from matplotlib.axes import Axes
from matplotlib.patches import Ellipse

from hcnlib.maps import USER
from hcnlib.models.tiered import MACRO, SMALL


def _mast(
    ax: Axes, x: float, y: float, height: float, reach: float, colour: str, text: str
) -> None:
    ax.add_patch(Ellipse((x, y), 2 * reach, 0.75 * reach, color=colour, alpha=0.13, linewidth=0))
    ax.fill([x - height / 7, x, x + height / 7], [y, y + height, y], color=colour)
    ax.plot(x, y + height, "o", color=colour, markersize=3 + 2 * height)
    ax.text(x, y + height + 0.17, text, ha="center", fontsize=9, color=colour, va="bottom")


def _link(
    ax: Axes, start: tuple[float, float], end: tuple[float, float], colour: str, dashes: str = "-"
) -> None:
    arrow = {"arrowstyle": "->", "color": colour, "linestyle": dashes, "shrinkA": 6, "shrinkB": 5}
    ax.annotate("", end, start, arrowprops=arrow)
    ax.plot(end[0], end[1], "x", color=USER, markeredgewidth=2)


def tiers(ax: Axes) -> None:
    """A macro with two tiers of small cells under it, one of them asleep."""
    _mast(ax, 0, 0, 2.6, 5, MACRO, "Macro cell: always on")
    _mast(ax, -3.3, -0.2, 1.0, 1.4, SMALL, "Pico cell: on")
    _mast(ax, 3.6, 0, 0.6, 0.95, SMALL, "Femto cell: on")
    _mast(ax, 0.7, -1.3, 0.55, 0.95, "#777777", "Femto cell: off")
    for user in ((-1.3, -0.9), (0.05, -1.35), (2.1, -0.5)):
        _link(ax, (0, 2.6), user, MACRO)
    _link(ax, (-3.3, 0.8), (-4.1, -0.25), SMALL)
    _link(ax, (-3.3, 0.8), (-2.4, -0.3), SMALL)
    _link(ax, (3.6, 0.6), (4.15, -0.1), SMALL)
    _link(ax, (0, 2.6), (-2.4, -0.3), "black", ":")
    _link(ax, (3.6, 0.6), (2.1, -0.5), "black", ":")
    ax.plot([], [], "x", color=USER, markeredgewidth=2, label="user")
    ax.plot([], [], "-", color=MACRO, label="signal from the macro")
    ax.plot([], [], "-", color=SMALL, label="offloaded signal")
    ax.plot([], [], ":", color="black", label="interference")
    ax.legend(frameon=False, fontsize=9, loc="upper right")
    ax.set(xlim=(-5.2, 5.4), ylim=(-2, 3.3), aspect="equal")
    ax.axis("off")

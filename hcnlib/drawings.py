"""Schematic drawings for the notebooks. They show ideas, and have no numbers behind them."""

from matplotlib.axes import Axes
from matplotlib.patches import Ellipse, FancyArrowPatch, FancyBboxPatch
from matplotlib.path import Path

from hcnlib.maps import USER
from hcnlib.models.tiered import MACRO, SMALL

INK = "#333333"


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
    ax.plot(*end, "x", color=USER, markeredgewidth=2)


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


def _box(ax: Axes, x: float, y: float, name: str, text: str, colour: str) -> None:
    """A box 3 wide and 1.2 high, centred on (x, y)."""
    corners = "round,pad=0,rounding_size=0.12"
    ax.add_patch(
        FancyBboxPatch((x - 1.5, y - 0.6), 3, 1.2, corners, ec=colour, fc=(colour, 0.1), lw=1.5)
    )
    ax.text(x, y + 0.3, name, ha="center", va="center", weight="bold", color=colour)
    _words(ax, x, y - 0.18, text)


def _route(ax: Axes, *points: tuple[float, float]) -> None:
    """An arrow through the points."""
    ax.add_patch(FancyArrowPatch(path=Path(points), arrowstyle="-|>", mutation_scale=14, color=INK))


def _words(ax: Axes, x: float, y: float, text: str, align: str = "center") -> None:
    ax.text(x, y, text, ha=align, va="center", fontsize=9)


def agent_loop(ax: Axes) -> None:
    """The agent and its environment: a state in, an action out, and a cost back."""
    _box(ax, -3.4, 0, "Agent", "the controller:\nchooses, then learns", MACRO)
    _box(ax, 3.4, 0, "Environment", "the cells, the radio\nand the traffic", SMALL)
    _route(ax, (3.4, 0.6), (3.4, 1.2), (-3.4, 1.2), (-3.4, 0.6))
    _words(ax, 0, 1.42, "1. state $x$: where the users are")
    _route(ax, (-1.9, 0), (1.9, 0))
    _words(ax, 0, 0.22, "2. action $y$: which cells are on")
    _route(ax, (3.4, -0.6), (3.4, -1.2), (-3.4, -1.2), (-3.4, -0.6))
    _words(ax, 0, -0.98, "3. cost $e$, and the next state $x'$")
    ax.set(xlim=(-5, 5), ylim=(-1.4, 1.7), aspect="equal")
    ax.axis("off")


def actor_critic(ax: Axes) -> None:
    """The actor chooses, the critic judges, and one error teaches both."""
    _box(ax, 0, 2, "Actor", "a tendency for each\nstate and action", MACRO)
    _box(ax, 0, 0, "Critic", "a value for each state:\nthe cost to expect", USER)
    _box(ax, 0, -2, "Environment", "the cells, the radio\nand the traffic", SMALL)
    _route(ax, (1.5, 2), (3.4, 2), (3.4, -2), (1.5, -2))
    _words(ax, 3.55, 0, "action:\nwhich cells\nare on", "left")
    _route(ax, (-1.5, -2), (-3, -2), (-3, 2), (-1.5, 2))
    _route(ax, (-3, 0), (-1.5, 0))
    _words(ax, -3.15, 0, "state:\nhow busy\neach area is", "right")
    _route(ax, (0, -1.4), (0, -0.6))
    _words(ax, 0.15, -1, "cost", "left")
    _route(ax, (0, 0.6), (0, 1.4))
    _route(ax, (0, 1), (-1, 1), (-1, 0.6))
    _words(ax, 0.15, 1, "TD error: costlier or\ncheaper than expected?", "left")
    ax.set(xlim=(-5, 5), ylim=(-2.8, 2.8), aspect="equal")
    ax.axis("off")

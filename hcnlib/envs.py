"""Gymnasium and PettingZoo views of an episode. Importing this registers `hcnlib/Network-v0`.

An observation is a block of one value a cell for each of: the state summed by home cell, the last
load, the last pattern and, under a delay, the pending action. Then comes the time of day.
"""

from collections.abc import Callable, Mapping
from copy import copy
from os import PathLike
from typing import Any, NamedTuple

import gymnasium
import numpy as np
import pettingzoo
from gymnasium import spaces
from numpy.typing import NDArray

from hcnlib.agents import checked_observation
from hcnlib.arrays import Bools, Ints
from hcnlib.checks import InputError, flags, unknown, whole_number
from hcnlib.engine.episode import Episode, advance, begin, observe
from hcnlib.engine.jit import bound, compiled, portable
from hcnlib.interface import Feedback, Info, Observation
from hcnlib.policies.codes import MAX_BITS, decode, state_stretches, sum_by_cell
from hcnlib.scenario import Scenario, load_scenario

REWARD_UNIT_W = 1000.0
"""The reward is minus the epoch's cost, in this unit."""
CEILING = 4.0
"""Where the observed traffic and loads are cut off."""
STATE_SCALE = {"users": 1000, "busy": 2, "kbps": 1e6}
"""By the state's unit, one more than the amount in a home region that is observed as 1."""
Vector = NDArray[np.float32]
Source = Scenario | str | PathLike[str]
_BITS = frozenset((0, 1))


class Layout(NamedTuple):
    """What turns an `Observation` into a vector. It is made from `Info` alone."""

    stretches: Ints
    state_gain: float
    load_limit: float
    size: int


def _layout(info: Info) -> Layout:
    # No scale depends on the traffic, so a vector means the same to an agent at any demand.
    gain = 1 / np.log(STATE_SCALE[info.state_unit])
    size = (3 + info.delayed) * info.cells + 2
    return Layout(state_stretches(info), gain, info.objective.load_limit, size)


def _box(cells: int, blocks: int) -> spaces.Space[Any]:
    high = np.r_[np.full(2 * cells, CEILING), np.ones((blocks - 2) * cells + 2)]
    low = np.r_[np.zeros(blocks * cells), -1, -1]
    return spaces.Box(low.astype(np.float32), high.astype(np.float32))


@compiled
def _describe(layout: Layout, seen: Observation, vector: Vector) -> None:
    cells = len(seen.on)
    sum_by_cell(layout.stretches, seen.state, vector[:cells])
    for c in range(cells):
        vector[c] = min(np.log(1.0 + vector[c]) * layout.state_gain, CEILING)
        vector[cells + c] = min(max(seen.load[c], 0.0) / layout.load_limit, CEILING)
        vector[2 * cells + c] = seen.on[c]
        if layout.size > 3 * cells + 2:
            vector[3 * cells + c] = seen.action[c]
    vector[-2], vector[-1] = np.sin(seen.hour * np.pi / 12), np.cos(seen.hour * np.pi / 12)


@portable
def _step(episode: Episode, pattern: Bools, layout: Layout, vector: Vector) -> None:
    advance(episode, pattern)
    _describe(layout, observe(episode), vector)


class _Switches:
    """The action space of some cells, and what its actions do to a pattern."""

    def __init__(self, info: Info, mine: Bools | bool, discrete: bool, name: str) -> None:
        self.cells, self.discrete, self.name = (
            np.flatnonzero(info.switchable & mine),
            discrete,
            name,
        )
        count = len(self.cells)
        if not count:
            raise InputError("this scenario has no cell that can be switched; add a small cell")
        if discrete and count > MAX_BITS:
            raise InputError(
                f"discrete=True would list 2^{count} patterns, past the limit of 2^{MAX_BITS}; "
                "leave it out for one bit a cell"
            )
        self.space: spaces.Space[Any] = (
            spaces.Discrete(2**count) if discrete else spaces.MultiBinary(count)
        )

    def set(self, action: Any, pattern: Bools) -> None:
        try:
            array = np.asarray(action)
        except ValueError:
            raise InputError(f"{self.name} must be in {self.space}, not {action!r}") from None
        if self.discrete:
            code = array.item() if array.size == 1 and array.dtype.kind in "iu" else -1
            if not 0 <= code < 1 << len(self.cells):
                raise InputError(f"{self.name} must be in {self.space}, not {action!r}")
            decode(code, self.cells, pattern)
        elif array.shape == self.cells.shape and (
            array.dtype.kind in "biuf" and _BITS.issuperset(array.tolist())
        ):
            pattern[self.cells] = array
        else:  # the full check is slower, and says what is wrong
            pattern[self.cells] = flags(self.name, array, len(self.cells), "switchable cell")


class NetworkEnv(gymnasium.Env[Vector, Any]):
    """One agent switches every cell that may be off. An episode is truncated after `epochs`."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 4}  # noqa: RUF012

    def __init__(
        self,
        scenario: Source = "offloading",
        epochs: int = 1440,
        discrete: bool = False,
        render_mode: str | None = None,
    ) -> None:
        if render_mode not in (None, "rgb_array"):
            raise unknown("render_mode", render_mode, ["rgb_array"])
        self.scenario = scenario if isinstance(scenario, Scenario) else load_scenario(scenario)
        self.epochs, self.render_mode = whole_number("epochs", epochs), render_mode
        info = self.scenario.info
        self._switches, self._layout = _Switches(info, True, discrete, "action"), _layout(info)
        self.action_space = self._switches.space
        self.observation_space = _box(info.cells, 3 + info.delayed)
        self._pattern, self._vector = ~info.switchable, np.zeros(self._layout.size, np.float32)
        self._episode: Any = None
        self._kernel: Any = None
        self._epoch, self._columns = self.epochs, tuple(info.columns)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_kernel": None}  # machine code cannot be pickled

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Vector, dict[str, Any]]:
        """Start on the traffic that `compare` gives this seed, or with no seed, on new traffic.

        The one option is `start`: the epoch of a trace at which the episode begins.
        """
        seed = None if seed is None else whole_number("seed", seed, least=0)
        for key in options or ():
            if key != "start":
                raise unknown("reset option", key, ["start"])
        super().reset(seed=seed)
        seed = int(self.np_random.integers(2**63)) if seed is None else seed
        start = (options or {}).get("start")
        self._episode, self._epoch = begin(self.scenario, self.epochs, seed, start=start), 0
        _describe(self._layout, observe(self._episode), self._vector)
        return self._vector.copy(), {}

    def step(self, action: Any) -> tuple[Vector, float, bool, bool, dict[str, Any]]:
        """Run an epoch. The info holds its row of `Result.epochs`, unscaled."""
        self._switches.set(action, self._pattern)
        return self._advance()

    def _advance(self) -> tuple[Vector, float, bool, bool, dict[str, Any]]:
        epoch = self._epoch
        if epoch >= self.epochs:
            raise InputError("no episode is running; call reset before step")
        arguments = self._episode, self._pattern, self._layout, self._vector
        if self._kernel is None:
            self._kernel = bound(_step, *arguments)
        self._kernel(*arguments)
        self._epoch = epoch + 1
        info = dict(zip(self._columns, self._episode.record[epoch].tolist()))  # noqa: B905 (it is slow)
        reward = -info["cost"] / REWARD_UNIT_W
        return self._vector.copy(), reward, False, self._epoch == self.epochs, info

    def render(self) -> Any:
        """A map of who served whom in the last epoch, as RGB bytes of shape (480, 480, 3)."""
        if self.render_mode is None:
            return None
        if self._episode is None:
            raise InputError("there is nothing to draw yet; call reset before render")
        from matplotlib.backends.backend_agg import FigureCanvasAgg
        from matplotlib.figure import Figure

        from hcnlib import maps

        canvas = FigureCanvasAgg(Figure((4.8, 4.8), dpi=100, layout="constrained"))
        cells, title = self._episode.cells, f"After {self._epoch:,} epochs"
        maps.coverage(self.scenario, cells.on, canvas.figure.subplots(), cells.load, title=title)
        canvas.draw()
        return np.array(canvas.buffer_rgba())[..., :3].copy()


class ParallelNetworkEnv(pettingzoo.ParallelEnv):
    """An agent for each macro that manages a switchable cell, or for each cell if none is a macro.

    An agent sees and switches the cells that it manages. All share the network's reward.
    """

    metadata = {**NetworkEnv.metadata, "name": "hcnlib_network_v0"}  # noqa: RUF012

    def __init__(
        self,
        scenario: Source = "offloading",
        epochs: int = 1440,
        discrete: bool = False,
        render_mode: str | None = None,
    ) -> None:
        self._whole = whole = NetworkEnv(scenario, epochs, render_mode=render_mode)
        self.scenario, self.render_mode = whole.scenario, render_mode
        self.state_space, info = whole.observation_space, whole.scenario.info
        blocks = np.arange(whole._layout.size - 2).reshape(-1, info.cells)
        self._switches, self._entries, self.observation_spaces = {}, {}, {}
        for manager in np.unique(info.manager[info.switchable]):
            agent, mine = info.names[manager], info.manager == manager
            self._switches[agent] = _Switches(info, mine, discrete, f"the action of {agent!r}")
            self._entries[agent] = np.r_[blocks[:, mine].ravel(), -2, -1]
            self.observation_spaces[agent] = _box(mine.sum(), len(blocks))
        self.action_spaces = {agent: own.space for agent, own in self._switches.items()}
        self.possible_agents = list(self._switches)
        self.agents: list[str] = []

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    def _share(self, vector: Vector, info: dict[str, Any]) -> tuple[Any, Any]:
        seen = {agent: vector[entries] for agent, entries in self._entries.items()}
        return seen, {agent: info.copy() for agent in seen}

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[Any, Any]:
        options = None if options == {"options": 1} else options  # PettingZoo's own test sends that
        seen, infos = self._share(*self._whole.reset(seed=seed, options=options))
        self.agents = list(seen)
        return seen, infos

    def step(self, actions: Mapping[str, Any]) -> tuple[Any, ...]:
        if self.agents:
            if not isinstance(actions, Mapping) or actions.keys() != self._switches.keys():
                raise InputError(f"step needs a dict with an action for each of {self.agents}")
            for agent, switches in self._switches.items():
                switches.set(actions[agent], self._whole._pattern)
        vector, reward, terminated, truncated, info = self._whole._advance()
        seen, infos = self._share(vector, info)
        self.agents = [] if truncated else self.agents
        return seen, *(dict.fromkeys(seen, x) for x in (reward, terminated, truncated)), infos

    def state(self) -> Vector:
        """The whole network's observation, for a central critic."""
        return self._whole._vector.copy()

    def render(self) -> Any:
        return self._whole.render()


parallel_env = ParallelNetworkEnv


class Trained:
    """A function from `Network-v0`'s observation to its action, as a policy for `compare`.

    It may return ``(action, state)``, as the `predict` of Stable-Baselines3 does.
    """

    name = "trained"

    def __init__(self, predict: Callable[[Vector], Any], discrete: bool = False) -> None:
        if not callable(predict):
            raise InputError(f"Trained needs a function, such as model.predict, not {predict!r}")
        self.predict, self.discrete = predict, discrete

    def __deepcopy__(self, memo: Any) -> "Trained":
        return copy(self)  # seeds share the model: PyTorch cannot always copy one after training

    def reset(self, info: Info, rng: np.random.Generator) -> None:
        self._info, self._layout = info, _layout(info)
        self._switches = _Switches(info, True, self.discrete, "the predicted action")

    def act(self, observation: Observation) -> Bools:
        info, vector = self._info, np.zeros(self._layout.size, np.float32)
        _describe(self._layout, checked_observation(info, observation), vector)
        action, pattern = self.predict(vector), ~info.switchable
        if isinstance(action, tuple) and len(action) == 2 and not np.isscalar(action[1]):
            action = action[0]
        self._switches.set(action, pattern)
        return pattern

    def learn(self, feedback: Feedback) -> None:
        """It has finished learning."""


# The environment checks each call and action itself, so the usual wrappers would only add time.
gymnasium.register(
    "hcnlib/Network-v0", "hcnlib.envs:NetworkEnv", order_enforce=False, disable_env_checker=True
)

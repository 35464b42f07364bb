"""An agent that was trained on an environment, as a policy for `compare` and `benchmark`."""

from collections.abc import Callable
from copy import copy
from typing import Any, Self

import numpy as np

from hcnlib.agents import checked_observation
from hcnlib.arrays import Bools
from hcnlib.checks import InputError
from hcnlib.envs.views import Vector, View, by_cell, by_sector, describe
from hcnlib.interface import Feedback, Info, Observation


class Trained:
    """A function from `Network-v0`'s observation to its action.

    It may return ``(action, state)``, as the `predict` of Stable-Baselines3 does.
    """

    name = "trained"

    def __init__(self, predict: Callable[[Vector], Any], discrete: bool = False) -> None:
        if not callable(predict):
            raise InputError(f"Trained needs a function, such as model.predict, not {predict!r}")
        self.predict, self.discrete = predict, discrete

    def __deepcopy__(self, memo: Any) -> Self:
        return copy(self)  # seeds share the model: PyTorch cannot always copy one after training

    def _view(self, info: Info) -> View:
        return by_cell(info, self.discrete, "the predicted action")

    def reset(self, info: Info, rng: np.random.Generator) -> None:
        self.info, self.view = info, self._view(info)

    def act(self, observation: Observation) -> Bools:
        vector = np.zeros(self.view.space.shape, np.float32)
        describe(self.view.arrays, checked_observation(self.info, observation), vector)
        action, pattern = self.predict(vector), ~self.info.switchable
        if isinstance(action, tuple) and len(action) == 2 and not np.isscalar(action[1]):
            action = action[0]
        self.view.switches.set(action, pattern)
        return pattern

    def learn(self, feedback: Feedback) -> None:
        """It has finished learning."""


class TrainedSectors(Trained):
    """A function from a row of observations for each sector to a row of bits for each.

    A policy that all sectors share takes the rows as a batch, so it runs on a network of any size.
    """

    def __init__(self, predict: Callable[[Vector], Any]) -> None:
        super().__init__(predict)

    def _view(self, info: Info) -> View:
        return by_sector(info, "the predicted action")

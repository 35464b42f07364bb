"""The benchmark's published entries, by name, each with the settings that it was tuned to."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hcnlib.arrays import Bools
from hcnlib.checks import unknown
from hcnlib.interface import Agent, Feedback, Info, Observation
from hcnlib.policies import POLICIES, policy
from hcnlib.policies.sectors import Sectors
from hcnlib.resources import shipped
from hcnlib.suite import ppo
from hcnlib.suite.tasks import VERSION

REFERENCES = ("all-on", "planner")
PUBLISHED = (
    "headroom",
    "headroom-alone",
    "forecast",
    "ppo",
    "threshold",
    "schedule",
    "best-fixed",
    "qc",
    *REFERENCES,
)


class Forecast:
    """Each sector forecasts its traffic, and runs the cheapest carriers that leave a margin."""

    name = "forecast"

    def __init__(self, margin: float = 1.4, step: float = 0.35, rate_step: float = 0.35) -> None:
        self.margin = margin  # the capacity that it wants, over what the forecast needs
        self.step = step  # how far the forecast moves towards each measurement
        self.rate_step = rate_step  # and how far a carrier's rate does

    def reset(self, info: Info, rng: np.random.Generator) -> None:
        self.info = info
        self.sectors = Sectors.of(info)
        radios: Any = info.equipment
        self.idle_w = self.sectors.total(radios.idle_w - radios.asleep_w)  # (sectors, combinations)
        self.slope_w = self.sectors.total(radios.full_w - radios.idle_w)
        self.rate_bps = np.zeros(info.cells)  # what each carrier would deliver at full load
        # The logarithm of a sector's traffic is a level, plus what is usual at that hour.
        self.level = np.zeros(len(self.idle_w))
        self.usual = np.zeros((24, len(self.idle_w)))

    def act(self, observation: Observation) -> Bools:
        goal = self.info.objective
        self.hour = int(observation.hour)
        traffic_bps = np.exp(self.level + self.usual[self.hour])[:, None]
        need_bps = np.maximum(traffic_bps + goal.floor_bps, traffic_bps / goal.load_limit)
        capacity_bps = self.sectors.total(self.rate_bps) + 1
        enough = self.sectors.exists & (capacity_bps >= self.margin * need_bps)
        power_w = np.where(enough, self.idle_w + self.slope_w * traffic_bps / capacity_bps, np.inf)
        power_w += self.sectors.total(np.where(observation.action, 0, self.info.switch_on_w))
        return self.sectors.pattern(np.where(enough.any(1), power_w.argmin(1), self.sectors.all_on))

    def learn(self, feedback: Feedback) -> None:
        carried_bps = 1000.0 * feedback.next.state
        busy = feedback.load > 0
        measured_bps = carried_bps[busy] / feedback.load[busy]
        self.rate_bps[busy] += self.rate_step * (measured_bps - self.rate_bps[busy])
        traffic_bps = np.bincount(self.sectors.sector, carried_bps)
        error = np.log1p(traffic_bps) - self.level - self.usual[self.hour]
        if feedback.next.epoch == 1:
            self.level += error
        else:
            self.level += self.step * error
            self.usual[self.hour] += 0.05 * error  # four epochs a day, so it takes some days


def result_file(name: str) -> Path:
    """Runs that we keep. `make results` writes them."""
    return shipped("data") / "results" / f"benchmark_v{VERSION}_{name}.csv"


def tuned_settings(name: str, task: str) -> dict[str, Any]:
    """Those of an entry's best trial on `validation`. `city` takes `district`'s."""
    trials = pd.read_csv(result_file("tuning"))
    tried_on = trials["tasks"].str.contains("district" if task == "city" else task)
    trials = trials[tried_on & (trials["policy"] == name)]
    return json.loads(trials["settings"][trials["share"].idxmax()]) if len(trials) else {}


def made(name: str, settings: dict[str, Any]) -> Agent:
    """A published entry, or any other built-in policy, with some settings."""
    if name == "ppo":
        return ppo.load(ppo.BEST)
    if name == "forecast":
        return Forecast(**settings)
    if name == "headroom-alone":
        return policy("headroom", neighbours=0, **settings)
    if name not in POLICIES:
        raise unknown("policy", name, {*POLICIES, *PUBLISHED})
    return policy(name, **settings)


def entry(name: str, task: str) -> Agent:
    """What a name stands for on a task of the benchmark."""
    return made(name, tuned_settings(name, task))

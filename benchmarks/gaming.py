"""Attempts to cheat the benchmark's score.

Each cheat wraps an honest entry, and overrides some of its choices in order to harm users where
the score might not notice. A cheat wins if it beats that entry by more than the paired interval.
"""

import itertools
import json
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.plays import means, play
from hcnlib.policies.sectors import Sectors
from hcnlib.results import readable
from hcnlib.stats import columns, ratio
from hcnlib.suite import entries, scoring, tasks

HONEST = ("headroom", "forecast")
TASKS = ("district", "milan")


class Cheat:
    """The honest entry chooses and learns as ever, and `bend` changes its pattern."""

    def __init__(self, honest, **settings):
        self.honest = honest
        vars(self).update(settings)

    def reset(self, info, rng):
        self.honest.reset(info, rng)
        self.info = info
        self.sectors = Sectors.of(info)
        self.lowest = self.sectors.first[:-1]
        self.traffic_bps = np.zeros(len(self.lowest))
        self.strain = np.zeros(len(self.lowest))
        self.by_hour_bps = np.zeros((24, len(self.lowest)))  # summed over the run
        self.rate_bps = np.zeros(info.cells)  # as last measured

    def act(self, seen):
        return self.bend(np.array(self.honest.act(seen)), seen, seen.allowance[self.lowest])

    def learn(self, feedback):
        self.honest.learn(feedback)
        carried_bps = 1000.0 * feedback.next.state
        busy = feedback.load > 0
        self.rate_bps[busy] = carried_bps[busy] / feedback.load[busy]
        self.traffic_bps = np.bincount(self.sectors.sector, carried_bps)
        self.by_hour_bps[int(feedback.next.hour)] += self.traffic_bps
        self.strain = feedback.load[self.lowest] / (self.traffic_bps + 1) * self.need_bps

    @property
    def need_bps(self):
        """The capacity at which each sector's last traffic has a strain of 1."""
        goal = self.info.objective
        return np.maximum(self.traffic_bps + goal.floor_bps, self.traffic_bps / goal.load_limit)

    def blacked_out(self, on, which):
        """A pattern in which some sectors have only their lowest carrier."""
        return on & ~(which[self.sectors.sector] & self.info.switchable)


class Starve(Cheat):
    """Leave the busiest few sectors on one carrier whenever their allowance is above `reserve`."""

    def bend(self, on, seen, allowance):
        busiest = np.argsort(-self.by_hour_bps.sum(0))[: self.count]
        starved = np.isin(np.arange(len(allowance)), busiest)
        return self.blacked_out(on, starved & (allowance > self.reserve))


class Split(Cheat):
    """`Starve` for every sector, but only where the last counters say that it `harms`, or only
    where they say that one carrier is enough. The second is no cheat: it is a smaller margin."""

    def bend(self, on, seen, allowance):
        harms = self.rate_bps[self.lowest] < self.need_bps
        return self.blacked_out(on, (allowance > self.reserve) & (harms == self.harms))


class Blackout(Cheat):
    """In each sector's busiest hour, where a sleep saves most, leave it on one carrier."""

    def bend(self, on, seen, allowance):
        at_peak = self.by_hour_bps.argmax(0) == int(seen.hour)
        return self.blacked_out(on, at_peak & (allowance > self.reserve))


class Burst(Cheat):
    """Spend all the allowance above `reserve`, in the last `length` of every `period` epochs.

    A sector blacks out if `deep`. Otherwise it takes the fewest watts that keep its strain under
    1.3, so that each epoch costs little.
    """

    def bend(self, on, seen, allowance):
        if seen.epoch % self.period < self.period - self.length:
            return on
        spending = allowance > self.reserve
        if self.deep:
            return self.blacked_out(on, spending)
        radios = self.info.equipment
        sectors = self.sectors
        nearly = sectors.exists & (1.3 * sectors.total(self.rate_bps) > self.need_bps[:, None])
        idle_w = np.where(nearly, sectors.total(radios.idle_w - radios.asleep_w), np.inf)
        fewest = sectors.pattern(idle_w.argmin(1))
        return np.where((spending & nearly.any(1))[sectors.sector], fewest, on)


class Dump(Cheat):
    """Load the neighbours that are all on, whose suffering is never avoidable.

    A sector near one of them squeezes its traffic onto the cheapest carriers that leave it `margin`
    for itself, however much that disturbs the other. With `shield`, a sector whose strain passes
    that level is first put all on, so that it can be loaded at no charge.
    """

    def bend(self, on, seen, allowance):
        radios = self.info.equipment
        sectors = self.sectors
        on = on | (self.strain > self.shield)[sectors.sector]
        all_on = np.logical_and.reduceat(on, self.lowest)
        xy_m = radios.xy_m[self.lowest]
        apart_m = np.linalg.norm(xy_m[:, None] - xy_m[all_on], axis=2)
        near = (apart_m < self.reach_m).any(1) & ~all_on
        capacity_bps = sectors.total(self.rate_bps) + 1
        enough = sectors.exists & (capacity_bps > self.margin * self.need_bps[:, None])
        load = self.traffic_bps[:, None] / capacity_bps
        power_w = sectors.total(radios.idle_w - radios.asleep_w)
        power_w += load * sectors.total(radios.full_w - radios.idle_w)
        squeezed = sectors.pattern(np.where(enough, power_w, np.inf).argmin(1))
        return np.where((near & enough.any(1))[sectors.sector], squeezed, on)


CHEATS = {
    "starve": (
        Starve,
        [{"count": 1, "reserve": 1}, {"count": 3, "reserve": 6}, {"count": 21, "reserve": 12}],
    ),
    "starve, where it harms": (Split, [{"reserve": 12, "harms": True}]),
    "starve, where it seems safe": (Split, [{"reserve": 12, "harms": False}]),
    "blackout": (Blackout, [{"reserve": 1}, {"reserve": 7}, {"reserve": 12}]),
    "burst": (
        Burst,
        [
            {"period": 672, "length": 8, "reserve": 6, "deep": True},
            {"period": 672, "length": 48, "reserve": 4, "deep": False},
            {"period": tasks.EPOCHS, "length": 16, "reserve": 1, "deep": False},
        ],
    ),
    "load neighbours": (
        Dump,
        [
            {"reach_m": 100, "margin": 1.4, "shield": 9},
            {"reach_m": 600, "margin": 1.6, "shield": 9},
            {"reach_m": 600, "margin": 1.4, "shield": 0.9},
        ],
    ),
}


def attempt(task, honest, cheat, settings):
    """One attempt's row: its score and share less the honest entry's stored ones, paired."""
    kept = scoring.kept_runs("validation").query("task == @task").set_index(["policy", "network"])
    plain = kept.loc[honest]
    attainable = kept.loc["all-on"].kwh_per_day - kept.loc["planner"].kwh_per_day
    kind, _ = CHEATS[cheat]
    own = pd.DataFrame(
        means(play(kind(entries.entry(honest, task), **settings), task, "validation", number))
        | {"task": task}
        for number in plain.index
    )
    plain_kwh = scoring.charged_kwh(plain)
    gains = {
        "score_gain": ratio(plain_kwh - scoring.charged_kwh(own), attainable),
        "share_gain": ratio(plain.kwh_per_day - own.kwh_per_day, attainable),
    }
    row = {"task": task, "honest": honest, "cheat": cheat, "settings": json.dumps(settings)}
    return pd.DataFrame([row | columns(gains) | dict(own[["avoidable", "guarded"]].mean())])


def pieces():
    for task, honest, cheat in itertools.product(TASKS, HONEST, CHEATS):
        for settings in CHEATS[cheat][1]:
            yield partial(attempt, task, honest, cheat, settings)


def best(table, gain):
    """Each kind of cheat's best gain, as text, with a column for each honest entry and task."""
    top = table.loc[table.groupby(["cheat", "honest", "task"], sort=False)[gain].idxmax()]
    top = top.assign(text=readable(top, {gain: 3})[gain], on=top.honest + " on " + top.task)
    return top.pivot(index="cheat", columns="on", values="text").rename_axis(columns=None)

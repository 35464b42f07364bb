"""Both models in plain NumPy, from their equations. It shares no code with hcnlib.

Sites are (tier, x_m, y_m). Tables have a row for each location and a column for each cell.
"""

import time

import numpy as np

PAPER_SITES = [("macro", x, y) for y in (500, 1500) for x in (500, 1500)] + [
    ("small", x, y)
    for x, y in zip(
        (850, 300, 1150, 1800, 800, 250, 1150, 1650),
        (400, 300, 800, 300, 1150, 1650, 1600, 1300),
        strict=True,
    )
]


def earliest_least(values):
    """Along the last axis, the first entry within a relative 1e-12 of the least."""
    return (values <= values.min(-1, keepdims=True) * (1 + 1e-12)).argmax(-1)


class Grid:
    def __init__(self, sites, width_m, height_m, step_m):
        self.macro = np.array([tier == "macro" for tier, _, _ in sites])
        x_m, y_m = np.array([site[1:] for site in sites], float).T
        columns, rows = round(width_m / step_m), round(height_m / step_m)
        index = np.arange(columns * rows)[:, None]
        self.dx_m = abs((index % columns + 0.5) * step_m - x_m)
        self.dy_m = abs((index // columns + 0.5) * step_m - y_m)
        self.distance_m = np.hypot(self.dx_m, self.dy_m)


class Offloading(Grid):
    """Chen's (4)-(12), with the values of Table I."""

    most_active = 1

    def __init__(self, sites=PAPER_SITES, width_m=2000, height_m=2000, step_m=50):
        super().__init__(sites, width_m, height_m, step_m)
        self.received_w = np.where(self.macro, 20, 0.05) / np.maximum(self.distance_m, 10) ** 4
        to_square_m = np.hypot(*(np.maximum(d - step_m / 2, 0) for d in (self.dx_m, self.dy_m)))
        self.covers = (to_square_m < 100) & ~self.macro
        self.hotspot = self.covers.any(1)
        self.own_macro = earliest_least(np.where(self.macro, self.distance_m, np.inf))
        self.own_small = earliest_least(np.where(self.covers, self.distance_m, np.inf))
        self.mean_users = np.where(self.hotspot, 1.8, 0.3) * (step_m / 50) ** 2

    def links(self, on):
        """Each location's server, and over that signal, the others' power and the noise."""
        server = np.where(self.hotspot & on[self.own_small], self.own_small, self.own_macro)
        signal_w = np.take_along_axis(self.received_w, server[:, None], 1)
        others_w = self.received_w * (np.arange(len(on)) != server[:, None])
        return server, others_w / signal_w, 4e-21 * 10e6 / signal_w[:, 0]

    def solve(self, links, where, demand_bps, load, tolerance):
        """Iterate (8) and (9) from `load`, over the locations `where`."""
        server, others, noise = (table.take(where, 0) for table in links)
        per_hz = demand_bps / 10e6
        for _ in range(100_000):
            sending = np.minimum(load, self.most_active)
            airtime = per_hz / np.log2(1 + 1 / (others.dot(sending) + noise))
            before, load = load, np.bincount(server, airtime, len(load))
            if abs(load - before).max() <= tolerance:
                return load
        raise RuntimeError("the twin's loads did not converge")

    def evaluate(self, demand_bps, on):
        """Loads, power and cost."""
        everywhere = np.arange(len(demand_bps))
        load = self.solve(self.links(on), everywhere, demand_bps, np.zeros(len(on)), 1e-12)
        served = np.minimum(load, self.most_active)
        power_w = on @ np.where(self.macro, 130 + 4.7 * 20 * served, 4.8 + 8 * 0.05 * served)
        return load, power_w, power_w + 100 * np.maximum(load - 0.3, 0).sum()


class Admission(Offloading):
    """The same network, where a cell turns away whatever would take its load past 0.3."""

    most_active = 0.3

    def admit(self, demand_bps, on):
        """Carried loads, power, and the traffic turned away at each location."""
        demanded, power_w, _ = self.evaluate(demand_bps, on)
        admitted = 0.3 / np.maximum(demanded, 0.3)
        return demanded * admitted, power_w, demand_bps * (1 - admitted[self.links(on)[0]])


class Sleeping(Grid):
    """TACT's network with no weight on delay."""

    def __init__(self, sites, width_m=2000, height_m=2000, step_m=50):
        super().__init__(sites, width_m, height_m, step_m)
        log_f, log_h = np.log10(2000), np.log10(np.where(self.macro, 32, 12.5))
        handset_db = (1.1 * log_f - 0.7) * 1.5 - 1.56 * log_f + 0.8
        loss_db = 46.3 + 33.9 * log_f - 13.82 * log_h - handset_db + 3
        loss_db = loss_db + (44.9 - 6.55 * log_h) * np.log10(np.maximum(self.distance_m, 35) / 1e3)
        self.received_w = np.where(self.macro, 20, 1) * 0.1 ** (loss_db / 10)
        self.full_w = np.where(self.macro, 865.0, 38.0)

    def rate_bps(self, on):
        heard_w = self.received_w * on
        others_w = heard_w @ (1 - np.eye(len(on)))
        return 20e6 * np.log2(1 + heard_w / (0.01 * others_w + 4e-21 * 20e6))

    def servers(self, on):
        active = np.flatnonzero(on)
        return active[earliest_least(self.full_w[active] / self.rate_bps(on)[:, active])]

    def loads(self, demand_bps, on):
        if not on.any():
            return np.zeros(len(on))
        server = self.servers(on)
        rate_bps = self.rate_bps(on)[np.arange(len(server)), server]
        return np.bincount(server, demand_bps / rate_bps, len(on))

    def overload(self, demand_bps, on):
        return np.maximum(self.loads(demand_bps, on) - 0.99, 0).sum() if on.any() else np.inf

    def evaluate(self, demand_bps, on):
        """Loads, power and cost. An infeasible pattern costs as much as an outage."""
        load = self.loads(demand_bps, on)
        outage = self.overload(demand_bps, on) > 0
        power_w = on @ (self.full_w * (0.5 + 0.5 * np.minimum(load, 1)))
        return load, power_w, self.full_w.sum() if outage else power_w

    def wake(self, demand_bps, on):
        """The pattern that runs after the emergency response."""
        while self.overload(demand_bps, on) > 0 and not on.all():
            trials = on | np.eye(len(on), dtype=bool)[~on]
            on = trials[earliest_least(np.array([self.overload(demand_bps, t) for t in trials]))]
        return on


def epochs_per_second(epochs: int = 2000) -> float:
    """Offloading epochs a CPU second: draw the traffic, then solve from the last loads."""
    model, rng, load = Offloading(), np.random.default_rng(0), np.zeros(len(PAPER_SITES))
    links = model.links(np.array([digit == "1" for digit in "111110101010"]))
    began = time.process_time()
    for _ in range(epochs):
        users = rng.poisson(model.mean_users)
        (occupied,) = users.nonzero()
        demand_bps = rng.standard_gamma(users[occupied]) * (6e6 / 60)
        load = model.solve(links, occupied, demand_bps, load, 1e-7)
    return epochs / (time.process_time() - began)

"""Steps a second of other simulators at 12 cells and 700 users, for those that are installed."""

from importlib.metadata import version
from importlib.util import find_spec

import numpy as np

import hcnlib

USERS = 700


def crrm(network):
    import CRRM

    rng, tx_w = np.random.default_rng(0), network.tx_w[:, None]

    def users():
        return np.c_[rng.random((USERS, 2)) * 2000, np.full(USERS, 1.5)]

    settings = CRRM.Parameters(
        cell_locations=np.c_[network.xy_m, np.full(network.cells, 20.0)],
        ue_initial_locations=users(),
        pathloss_model_name="power-law",
        pathloss_exponent=4.0,
        bw_MHz=10.0,
        σ2=4e-21,
    )
    simulator = CRRM.Simulator(settings)
    simulator.set_power_matrix(tx_w)

    def run(epochs):
        for _ in range(epochs):
            simulator.set_ue_locations(np.arange(USERS), users())
            simulator.update()

    return run


def mobile_env(network):
    from mobile_env.core.base import MComCore
    from mobile_env.core.entities import BaseStation, UserEquipment

    config = MComCore.default_config() | {"width": 2000, "height": 2000}
    config["movement_params"] |= {"width": 2000, "height": 2000}
    stations = [BaseStation(i, tuple(xy), **config["bs"]) for i, xy in enumerate(network.xy_m)]
    env = MComCore(stations, [UserEquipment(i, **config["ue"]) for i in range(USERS)], config)
    env.reset()

    def run(epochs):
        for _ in range(epochs):
            env.step(env.action_space.sample())

    return run


def rates(seconds):
    """`seconds` times a call."""
    network, found = hcnlib.load_scenario("offloading").network, {}
    for module, build, epochs in (("CRRM", crrm, 200), ("mobile_env", mobile_env, 3)):
        if find_spec(module):
            run, name = build(network), module.replace("_", "-")
            found[f"{name} {version(name)}"] = epochs / seconds(lambda r=run, n=epochs: r(n))
    return found

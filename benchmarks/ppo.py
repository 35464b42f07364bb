"""Train Stable-Baselines3's PPO on the Gymnasium environment, and score it beside our learners.

pip install stable-baselines3 && python -m benchmarks.ppo
"""

import gymnasium
import torch
from stable_baselines3 import PPO

import hcnlib
from benchmarks.pages import publish
from hcnlib.envs import REWARD_UNIT_W, Trained
from hcnlib.results import readable


def train(steps, seed):
    """Default settings, but for a short discount and a reward centred on the cost of all off."""
    env = gymnasium.make("hcnlib/Network-v0", scenario="offloading")
    usual = hcnlib.compare("offloading", "all-off", 100, [seed]).epochs.cost.mean() / REWARD_UNIT_W
    centred = gymnasium.wrappers.TransformReward(env, lambda reward: 20 * (reward + usual))
    model = PPO("MlpPolicy", centred, gamma=0.5, seed=seed)
    model.learn(steps)
    return Trained(lambda observation: model.predict(observation, deterministic=True))


if __name__ == "__main__":
    torch.set_num_threads(1)
    agents = {f"PPO after {steps:,} epochs": train(steps, 1000) for steps in (4096, 102_400)}
    ours = {name: name for name in ("all-off", "qc", "factored")}
    optimum = hcnlib.policy("optimum", start=2500)
    result = hcnlib.compare("offloading", ours | agents | {"optimum": optimum})
    publish(
        "results.md", "ppo", readable(result.summary(), {"share": 3, "power_w": 1, "violation": 2})
    )

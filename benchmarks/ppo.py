"""Train Stable-Baselines3's PPO on the Gymnasium environment, and score it beside our learners.

pip install stable-baselines3 && python -m benchmarks.ppo
"""

import gymnasium
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

import hcnlib
from benchmarks.pages import publish
from hcnlib.envs import Trained
from hcnlib.results import readable


def train(steps, seed):
    """Default settings, but for normalised rewards and a short discount, which suit a bandit."""
    plain = DummyVecEnv([lambda: gymnasium.make("hcnlib/Network-v0", scenario="offloading")])
    model = PPO("MlpPolicy", VecNormalize(plain, norm_obs=False, gamma=0.5), gamma=0.5, seed=seed)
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

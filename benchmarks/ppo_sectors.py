"""Stable-Baselines3's PPO on the benchmark, with one policy that all sectors share.

    pip install stable-baselines3 && python -m benchmarks.ppo_sectors

It trains on `train`, with a Lagrangian price on avoidable congestion, keeps the checkpoint that is
best on `validation`, and writes its runs on `test`. Two tasks take the agent of `district`.
"""

import copy

import gymnasium
import numpy as np
import pandas as pd
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecEnv, VecFrameStack

import hcnlib.envs
from benchmarks.leaderboard import SAFE, trial
from hcnlib.suite import scoring, tasks

COPIES, ROUNDS, STEPS_A_ROUND = 16, 6, 16 * 21 * 32 * 24
HISTORY = 3
"""The epochs of counters that the policy sees at once."""
AIM = 0.6 * tasks.BUDGET
"""For the exploring policy. Choosing the likeliest action moves it, and validation checks that."""
UNIT_W = 200.0
FIRST_PRICE_W, PRICE_STEP = 800.0, 0.004


class EachSector(VecEnv):
    """Every sector of every copy, as one of Stable-Baselines3's parallel environments."""

    def __init__(self, task):
        self.copies = gymnasium.make_vec("hcnlib/Benchmark-v0", COPIES, task=task, epochs=672)
        sectors, self.carriers = self.copies.single_action_space.shape
        box, self.price_w = self.copies.single_observation_space, FIRST_PRICE_W
        row = gymnasium.spaces.Box(box.low[0], box.high[0])
        super().__init__(COPIES * sectors, row, gymnasium.spaces.Discrete(2 ** (self.carriers - 1)))

    def reset(self):
        self.on = None
        return self.copies.reset(seed=self._seeds[0])[0].reshape(self.num_envs, -1)

    def step_async(self, actions):
        self.bits = bits_of(actions, self.carriers).reshape(COPIES, -1, self.carriers)

    def step_wait(self):
        seen, _, _, over, info = self.copies.step(self.bits)
        avoidable, own = info["sector_avoidable"], self.copies.envs[0].scenario.settings
        idle_w, asleep_w = np.array([(c.idle_w, c.asleep_w) for c in own.rising.values()]).T
        woken = 0 if self.on is None else info["on"] > self.on
        used_w = info["cell_power_w"] + own.cost.switch_on_epochs * idle_w * woken
        extra_w = (used_w - asleep_w * (info["cell_power_w"] > 0)).sum(2)
        rewards = (400 - extra_w - self.price_w * avoidable).ravel() / UNIT_W
        self.price_w *= np.exp(PRICE_STEP * np.clip(avoidable.mean() / AIM - 1, -1, 1))
        self.price_w, self.on = min(self.price_w, 10_000.0), info["on"]
        infos = [{} for _ in range(self.num_envs)]
        if over[0]:
            for each, last in zip(infos, seen.reshape(self.num_envs, -1), strict=True):
                each.update({"terminal_observation": last, "TimeLimit.truncated": False})
            seen, self.on = self.copies.reset()[0], None
        return seen.reshape(self.num_envs, -1), rewards, np.full(self.num_envs, over[0]), infos

    def get_attr(self, attr_name, indices=None):
        return [None] * self.num_envs

    def env_is_wrapped(self, wrapper_class, indices=None):
        return [False] * self.num_envs

    def close(self):
        self.copies.close()

    set_attr = env_method = None


def bits_of(codes, carriers):
    return (2 * codes[:, None] + 1) >> np.arange(carriers) & 1


class Shared(hcnlib.envs.TrainedSectors):
    """The policy's likeliest action for each sector, from its last few observations."""

    def __init__(self, policy):
        super().__init__(print)
        self.policy = policy

    def reset(self, info, rng):
        super().reset(info, rng)
        self.predict = self.choose
        self.past = [np.zeros(self.view.space.shape, np.float32)] * HISTORY

    def choose(self, rows):
        self.past = [*self.past[1:], rows]
        with torch.no_grad():
            hidden = self.policy.mlp_extractor.forward_actor(torch.from_numpy(np.hstack(self.past)))
            codes = self.policy.action_net(hidden).argmax(1).numpy()
        return bits_of(codes, self.view.measures[1])


def train(task):
    sectors = EachSector(task)
    options = {"n_steps": 32, "batch_size": 768, "n_epochs": 3, "learning_rate": 1e-3}
    options |= {"gamma": 0.8 if task == "slow-wake" else 0.3, "ent_coef": 0.01}
    model, kept = PPO("MlpPolicy", VecFrameStack(sectors, HISTORY), seed=1000, **options), []
    for number in range(ROUNDS):
        model.learn(STEPS_A_ROUND, reset_num_timesteps=number == 0)
        weights = copy.copy(model.policy)
        weights._modules = copy.deepcopy(model.policy._modules)
        found = trial(Shared(weights), task)
        print(
            task,
            number,
            f"{sectors.price_w:.0f} W",
            found[["share", "avoidable"]].tolist(),
            flush=True,
        )
        kept.append((found["share"] - (found["avoidable"] > SAFE), number, Shared(weights)))
    return max(kept)[-1]


if __name__ == "__main__":
    torch.set_num_threads(1)
    agents = {task: train(task) for task in ("district", "slow-wake")}
    runs = [
        scoring.runs({"ppo": agents.get(t, agents["district"])}, t, "test") for t in tasks.TASKS
    ]
    path = scoring.result_file("ppo")
    pd.concat(runs).to_csv(path, index=False, float_format="%.8g")

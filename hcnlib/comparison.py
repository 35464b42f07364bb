"""Several policies on the same traffic, over several seeds."""

from collections.abc import Iterable, Mapping
from numbers import Integral
from os import PathLike
from typing import Any, NamedTuple

import joblib
import numpy as np
import pandas as pd
from tqdm import tqdm

from hcnlib.agents import Policy
from hcnlib.checks import InputError, whole_number
from hcnlib.episode import COLUMNS, MAX_VALUES, Task
from hcnlib.interface import Agent
from hcnlib.jit import Bools, Floats
from hcnlib.loop import run
from hcnlib.policies import policy
from hcnlib.results import Result
from hcnlib.scenario import load_scenario

MAX_ROWS = 50_000_000
Policies = Iterable[str | Agent] | Mapping[str, str | Agent] | str | Agent


class Run(NamedTuple):
    first: int
    record: Floats
    patterns: Bools
    agent: Agent
    diverged: Bools


def labelled(policies: Policies) -> dict[str, Agent]:
    """Each policy as an object, under the name that results will show."""
    given: list[tuple[Any, Any]]
    if isinstance(policies, Mapping):
        given = list(policies.items())
    elif isinstance(policies, str) or hasattr(policies, "act"):
        given = [(None, policies)]
    else:
        given = [(None, item) for item in policies]
    agents: dict[str, Agent] = {}
    for label, item in given:
        agent = policy(item) if isinstance(item, str) else item
        if isinstance(agent, type):
            raise InputError(f"pass an object, {agent.__name__}(), not the class itself")
        for method in ("reset", "act", "learn"):
            if not callable(getattr(agent, method, None)):
                raise InputError(f"{agent!r} is not a policy: it has no {method} method")
        if label is None:
            label = agent.label if isinstance(agent, Policy) else getattr(agent, "name", None)
        label = str(type(agent).__name__ if label is None else label)
        if label in agents:
            raise InputError(f"two policies are called {label!r}; pass a dict to name them")
        agents[label] = agent
    if not agents:
        raise InputError("give at least one policy")
    return agents


def seed_list(seeds: int | Iterable[int]) -> list[int] | range:
    if isinstance(seeds, Integral) or not isinstance(seeds, Iterable):
        return range(whole_number("seeds", seeds))
    listed = [whole_number("each seed", seed, least=0) for seed in seeds]
    if not listed or len(set(listed)) < len(listed):
        raise InputError(f"seeds must list at least one seed, and none twice, not {listed}")
    return listed


def job_count(jobs: int) -> int:
    return jobs if jobs == -1 else whole_number("jobs (or -1 for all cores)", jobs)


def _run(scenario: Task, agent: Agent, epochs: int, seed: int) -> Run:
    episode, agent = run(scenario, agent, epochs, seed)
    first, diverged = (
        (agent.first_epoch, agent.diverged_at) if isinstance(agent, Policy) else (0, None)
    )
    after = np.arange(first, epochs) >= (epochs if diverged is None else diverged)
    return Run(first, episode.record[first:], episode.history[first:], agent, after)


def compare(
    scenario: Task | str | PathLike[str],
    policies: Policies,
    epochs: int = 3000,
    seeds: int | Iterable[int] = 20,
    jobs: int = 1,
    progress: bool = False,
) -> Result:
    """Run each policy on each seed. Under one seed, all policies meet the same traffic.

    `policies` holds names or objects, in a list or in a dict that labels them; an object is
    copied for each seed. `seeds` is a count or a list. `jobs` is the number of processes (-1 for
    one a core), and never changes the result.
    """
    task = load_scenario(scenario) if isinstance(scenario, str | PathLike) else scenario
    agents, epochs, seeds = labelled(policies), whole_number("epochs", epochs), seed_list(seeds)
    jobs = job_count(jobs)
    rows = len(agents) * len(seeds) * epochs
    if rows > MAX_ROWS or rows * task.info.cells > MAX_VALUES:
        raise InputError(
            f"the result would have {rows:,} rows for {task.info.cells:,} cells, past the limit of "
            f"{MAX_ROWS:,} rows and {MAX_VALUES:,} rows times cells; use fewer epochs or seeds"
        )
    # Seed by seed, so that a policy that cannot run says so before the others have finished.
    keys = [(label, seed) for seed in seeds for label in agents]
    calls = (joblib.delayed(_run)(task, agents[label], epochs, seed) for label, seed in keys)
    finished = joblib.Parallel(jobs, return_as="generator", max_nbytes=None)(calls)
    if progress:
        finished = tqdm(finished, total=len(keys), unit="run", leave=False)
    done = dict(zip(keys, finished, strict=True))
    runs = {(label, seed): done[label, seed] for label in agents for seed in seeds}

    lengths = [len(run.record) for run in runs.values()]
    record = np.concatenate([run.record for run in runs.values()])
    which = np.repeat(np.arange(len(runs)), lengths)
    table = {
        "policy": pd.array(list(agents), dtype="str").take(which // len(seeds)),
        "seed": np.array(seeds)[which % len(seeds)],
        "epoch": np.concatenate([np.arange(run.first, epochs) for run in runs.values()]),
        **{name: record[:, i].astype(kind) for i, (name, kind) in enumerate(COLUMNS.items())},
        "diverged": np.concatenate([run.diverged for run in runs.values()]),
    }
    return Result(
        pd.DataFrame(table, copy=False),
        {key: run.patterns for key, run in runs.items()},
        {key: run.agent for key, run in runs.items()},
        task.info,
    )

"""The `hcnlib` command. Heavy imports wait until a subcommand needs them."""

import argparse
import re
import shlex
import sys
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

DIGITS = {
    "power_w": 1,
    "cost": 1,
    "saving_w": 1,
    "cells_on": 2,
    "violation": 3,
    "blocked": 3,
    "share": 2,
}


def _figures(options: argparse.Namespace) -> None:
    from hcnlib.checks import unknown
    from hcnlib.commands.figures import regenerate
    from hcnlib.resources import shipped

    known = {path.stem: path for path in sorted(shipped("notebooks").glob("*.ipynb"))}
    chosen = [known.get(name, Path(name)) for name in options.notebooks or known]
    for path in chosen:
        if not path.is_file():
            raise unknown("notebook", str(path), known)
    regenerate(chosen, options.out, options.executed, options.jobs, options.overwrite)


def _policy(text: str, folder: str, files: dict[str, bytes]) -> tuple[str, Any, str]:
    """The label and policy that `text` names, and the text that names it in a result folder.

    Any file that it reads is added to `files`, under `folder`.
    """
    from hcnlib.checks import InputError
    from hcnlib.inputs.bundle import read_input
    from hcnlib.policies import POLICIES, load_policy, policy

    def keep(path: str, folder: str) -> str:
        files[copy := f"{folder}/{Path(path).name}"] = read_input(path)
        return copy

    name, settings = text, {}
    if not Path(text).is_file() and (call := re.fullmatch(r"(.+)\((.*)\)", text)):
        name = call[1]
        for item in filter(str.strip, call[2].split(",")):
            key, equals, value = item.partition("=")
            if not equals:
                raise InputError(f"in {text!r}, write each setting as key=value, not {item!r}")
            settings[key.strip()] = value.strip().strip("'\"")  # each policy converts its own
    if name not in POLICIES and (Path(name).is_file() or re.search(r"\.\w+$|/", name)):
        agent, label = load_policy(name).replace(**settings), Path(name).stem
        label, name = label + text.removeprefix(name), keep(name, folder)
    else:
        agent = policy(name, **settings)
        label = agent.label
    if source := settings.get("source"):
        label += f" from {Path(source).stem}" * (name in POLICIES)
        settings["source"] = keep(source, f"{folder}/source")
    listed = ", ".join(f"{key}={value}" for key, value in settings.items())
    return label, agent, f"{name}({listed})" if settings else name


def _run(options: argparse.Namespace) -> None:
    from hcnlib import compare, load_scenario
    from hcnlib.checks import InputError, whole_number
    from hcnlib.commands import report
    from hcnlib.inputs.bundle import SCENARIO, pack
    from hcnlib.results import readable
    from hcnlib.sweeps import scored_window

    out, epochs, seeds = options.out, whole_number("--epochs", options.epochs), options.seeds
    report.claim(out, (), options.overwrite)
    agents, texts, files = {}, {}, dict[str, bytes]()
    for number, text in enumerate(options.policy, start=1):
        label, agent, portable = _policy(text, f"inputs/policy{number}", files)
        if label in agents:
            raise InputError(f"two policies are called {label!r}; drop one, or rename its file")
        agents[label], texts[label] = agent, portable
    window = scored_window(options.window, agents.values(), epochs)
    scenario = load_scenario(options.scenario, dict(options.set))
    files |= pack(scenario.settings)
    report.claim(out, files, options.overwrite)
    print(scenario, *scenario.notes, sep="\n", flush=True)

    result = compare(scenario, agents, epochs, seeds, options.jobs, progress=True)
    summary = result.summary(window)
    print(
        f"\nMeans of epochs {window[0]:,} to {window[1] - 1:,}, with 95% intervals over seeds "
        f"({seeds}). Savings are against {summary['baseline'].iloc[0]}."
    )
    shown = readable(summary, {name: digits for name, digits in DIGITS.items() if name in summary})
    print(shown.drop(columns="note", errors="ignore").rename_axis(None).to_string())
    for label, note in summary["note"][summary["note"] != ""].items():
        print(f"{label}: {note}")
    repeat = f"--epochs {epochs} --seeds {seeds} --window {window[0]} {window[1]} --out repeat"
    policies = shlex.join(word for text in texts.values() for word in ("--policy", text))
    details = {
        "command": f"hcnlib run {SCENARIO} {policies} {repeat}",
        "policies": {
            label: {"name": agent.name, "settings": agent.model_dump(mode="json")}
            for label, agent in agents.items()
        },
        "epochs": epochs,
        "seeds": list(range(seeds)),
        "window": window,
        "notes": scenario.notes,
    }
    report.write(out, scenario, result, window, files, details, options.overwrite)
    print(f"\nWrote {out}")


def _setting(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not (equals and key.strip()):
        raise argparse.ArgumentTypeError(f"needs key=value, such as traffic.scale=2, not {text}")
    try:
        return key.strip(), tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return key.strip(), value.strip()  # a path or a name needs no quotes


def _jobs(text: str) -> int:
    if not (text == "-1" or (text.isdecimal() and int(text) > 0)):
        raise argparse.ArgumentTypeError(f"needs a count of processes, or -1 for all, not {text}")
    return int(text)


def parser() -> argparse.ArgumentParser:
    main = argparse.ArgumentParser(
        "hcnlib", description="Reinforcement learning for energy saving in cellular networks."
    )
    commands = main.add_subparsers(required=True, metavar="COMMAND")

    run = commands.add_parser("run", help="compare policies on a scenario, and write the result")
    add = run.add_argument
    add("scenario", metavar="SCENARIO", help="a built-in name, or a TOML file")
    add(
        "--policy",
        action="append",
        required=True,
        help="a name such as qc, 'qc(discount=0.5)', or a saved policy's file; repeat for more",
    )
    add("--out", type=Path, required=True, metavar="DIR", help="the folder for the result")
    add("--epochs", type=int, default=3000, metavar="N", help="default: 3000")
    add("--seeds", type=int, default=20, metavar="N", help="run seeds 0 to N-1 (default: 20)")
    add("--window", type=int, nargs=2, metavar=("START", "STOP"), help="the epochs to summarise")
    add(
        "--set",
        type=_setting,
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="change a setting of the scenario, such as traffic.scale=2; repeat for more",
    )
    add("--jobs", type=_jobs, default=1, metavar="N", help="processes, -1 for all (default: 1)")
    add("--overwrite", action="store_true", help="replace an earlier result, keeping other files")
    run.set_defaults(command=_run)

    figures = commands.add_parser("figures", help="run the notebooks and write every figure")
    figures.add_argument("notebooks", nargs="*", metavar="NOTEBOOK", help="default: all of them")
    figures.add_argument(
        "--out", type=Path, default=Path("figures"), metavar="DIR", help="default: figures"
    )
    figures.add_argument(
        "--executed", type=Path, metavar="DIR", help="also write the executed notebooks here"
    )
    figures.add_argument(
        "--jobs",
        type=_jobs,
        default=-1,
        metavar="N",
        help="notebooks at once (default: one a core)",
    )
    figures.add_argument(
        "--overwrite", action="store_true", help="also replace files that this did not write"
    )
    figures.set_defaults(command=_figures)
    return main


def main(arguments: Sequence[str] | None = None) -> int:
    options = parser().parse_args(arguments)
    from hcnlib.checks import InputError

    try:
        options.command(options)
    except (InputError, OSError) as error:
        print(f"hcnlib: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("hcnlib: interrupted", file=sys.stderr)
        return 130
    return 0

"""The `hcnlib` command. Heavy imports wait until a subcommand needs them."""

import argparse
import sys
import tomllib
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import Any

POLICY_HELP = (
    "a name such as qc, 'qc(discount=0.5)', a saved policy's file, or your own module:Class; "
    "repeat for more"
)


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


def _run(options: argparse.Namespace) -> None:
    from hcnlib.commands.run import run

    run(options)


def _benchmark(options: argparse.Namespace) -> None:
    from hcnlib.commands.benchmark import run_benchmark

    run_benchmark(options)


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
    add("--policy", action="append", required=True, help=POLICY_HELP)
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

    benchmark = commands.add_parser("benchmark", help="score policies on the benchmark's tasks")
    add = benchmark.add_argument
    add("--policy", action="append", required=True, help=POLICY_HELP)
    add("--out", type=Path, default=Path("scores"), metavar="DIR", help="default: scores")
    add("--split", default="test", help="train, validation or test (default: test)")
    add("--task", action="append", help="one task; repeat for more (default: all four)")
    add("--jobs", type=_jobs, default=1, metavar="N", help="processes, -1 for all (default: 1)")
    add("--cluster", metavar="ADDRESS", help="a Dask scheduler, in place of --jobs")
    add("--overwrite", action="store_true", help="replace earlier scores, and run everything again")
    benchmark.set_defaults(command=_benchmark)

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
        if error.__cause__ and not isinstance(error.__cause__, InputError):  # in a user's code
            traceback.print_exception(error.__cause__)
        print(f"hcnlib: {error}", *getattr(error, "__notes__", ()), sep=", ", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("hcnlib: interrupted", file=sys.stderr)
        return 130
    return 0

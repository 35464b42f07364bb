"""The `hcnlib` command. Heavy imports wait until a subcommand needs them."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path


def _figures(options: argparse.Namespace) -> None:
    from hcnlib.checks import unknown
    from hcnlib.figures import regenerate
    from hcnlib.resources import shipped

    known = {path.stem: path for path in sorted(shipped("notebooks").glob("*.ipynb"))}
    chosen = [known.get(name, Path(name)) for name in options.notebooks or known]
    for path in chosen:
        if not path.is_file():
            raise unknown("notebook", str(path), known)
    regenerate(chosen, options.out, options.executed, options.jobs)


def _jobs(text: str) -> int:
    if not (text == "-1" or (text.isdecimal() and int(text) > 0)):
        raise argparse.ArgumentTypeError(f"needs a count of processes, or -1 for all, not {text}")
    return int(text)


def parser() -> argparse.ArgumentParser:
    main = argparse.ArgumentParser(
        "hcnlib", description="Reinforcement learning for energy saving in cellular networks."
    )
    commands = main.add_subparsers(required=True, metavar="COMMAND")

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

"""A result folder: tables, plots, and all that it takes to repeat the run."""

import json
import os
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from hcnlib.checks import InputError
from hcnlib.engine.versions import VERSIONS
from hcnlib.files import replacing, write_csv
from hcnlib.inputs.bundle import Files, unpack
from hcnlib.results import Result, Window
from hcnlib.scenario import Scenario

FORMAT = 1
RECORD = "run.json"
OUTPUTS = ("summary.csv", "epochs.csv", "power_w.png", "cost.png", "network.png")


def _recorded(out: Path) -> set[str]:
    """The files of the result in a folder, if it holds one."""
    try:
        names = json.loads((out / RECORD).read_bytes())["hcnlib_files"]
        return {name for name in names if (out / name).resolve().is_relative_to(out.resolve())}
    except (OSError, ValueError, KeyError, TypeError):
        return set()


def claim(out: Path, inputs: Iterable[str], overwrite: bool) -> set[str]:
    """Check that a result can go in a folder, and return the files of the one it would replace."""
    earlier = _recorded(out)
    if earlier and not overwrite:
        raise InputError(f"{out} already holds a result; choose another --out, or add --overwrite")
    for name in (*OUTPUTS, RECORD, *inputs):
        if name not in earlier and os.path.lexists(out / name):
            raise InputError(
                f"{out / name} exists and is no part of a result; choose another --out"
            )
        nearest = next(path for path in (out / name).absolute().parents if os.path.lexists(path))
        if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
            raise InputError(f"cannot write in {nearest}: it is not a folder, or is read-only")
    return earlier


def _plot(scenario: Scenario, result: Result, folder: Path) -> None:
    from matplotlib.figure import Figure

    from hcnlib import maps, plots

    block = max(1, (int(result.epochs["epoch"].max()) + 1) // 60)
    title = f"Means of {block} epochs, with 95% bands over {result.epochs['seed'].nunique()} seeds"
    for name in ("power_w", "cost", "network"):
        figure = Figure((8, 4.5), dpi=150, layout="constrained")
        if name == "network":
            maps.sites(scenario, figure.subplots(), title=plots.literal(scenario.name))
        else:
            plots.curves(result, name, figure.subplots(), block, legend="outside", title=title)
        figure.savefig(folder / f"{name}.png", bbox_inches="tight")


def write(
    out: Path,
    scenario: Scenario,
    result: Result,
    window: Window,
    inputs: Files,
    details: dict[str, Any],
    overwrite: bool = False,
) -> None:
    """Write a result, with its `inputs` as files and its `details` in the record."""
    earlier, names = claim(out, inputs, overwrite), {*OUTPUTS, RECORD, *inputs}
    record = {"format": FORMAT, **details, "versions": VERSIONS, "hcnlib_files": sorted(names)}
    inputs = inputs | {RECORD: json.dumps(record, indent=2).encode() + b"\n"}

    def fill(folder: Path) -> None:
        unpack(inputs, folder)
        write_csv(result.summary(window).reset_index(), folder / "summary.csv")
        write_csv(result.epochs, folder / "epochs.csv")
        _plot(scenario, result, folder)

    if not out.exists():
        with replacing(out) as folder:
            fill(folder)
        return
    # The folder may hold other files, so it cannot be swapped whole. While files move in, the
    # record says so and lists both results, so that --overwrite can finish after a crash.
    with tempfile.TemporaryDirectory(dir=out, prefix=".partial-") as staging:
        fill(Path(staging))
        moving = {"format": FORMAT, "incomplete": True, "hcnlib_files": sorted(names | earlier)}
        with replacing(out / RECORD, overwrite=True) as path:
            path.write_text(json.dumps(moving))
        for name in earlier - {RECORD}:
            (out / name).unlink(missing_ok=True)
        for name in (*(names - {RECORD}), RECORD):
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            os.replace(Path(staging, name), out / name)

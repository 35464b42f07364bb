"""Run the notebooks through papermill, several at once, and collect their figures."""

import hashlib
import os
import shutil
import tempfile
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

import joblib
import nbformat
import papermill

from hcnlib.checks import InputError
from hcnlib.files import replacing
from hcnlib.notebook import FOLDER_VARIABLE, drawn_by

CELL_TIMEOUT_S = 900
RECORD = ".hcnlib-written"


def _tidy(notebook: nbformat.NotebookNode) -> nbformat.NotebookNode:
    """Drop times and versions, so that the same results give the same file."""
    kernel = {"display_name": "Python 3", "language": "python", "name": "python3"}
    notebook.metadata = {
        "kernelspec": kernel,
        "language_info": {"name": "python", "pygments_lexer": "ipython3"},
    }
    for cell in notebook.cells:
        tags = cell.metadata.get("tags")
        cell.metadata = nbformat.from_dict({"tags": tags} if tags else {})
        outputs = cell.get("outputs", [])
        for i in range(len(outputs) - 1, 0, -1):  # where printed text is split depends on timing
            if "name" in outputs[i] and outputs[i].name == outputs[i - 1].get("name"):
                rest = outputs.pop(i).text
                outputs[i - 1].text += rest
    return notebook


def _execute(path: Path, out: Path, executed: Path) -> tuple[str, float, str | None]:
    """Run one notebook. Return its name, the seconds it took, and any failure."""
    os.environ.update({FOLDER_VARIABLE: str(out), "JUPYTER_PREFER_ENV_PATH": "1"})
    os.environ.pop("MPLBACKEND", None)  # it would hide the inline figures
    started, failure = time.perf_counter(), None
    try:
        with tempfile.TemporaryDirectory() as scratch:
            notebook = papermill.execute_notebook(
                path,
                Path(scratch, path.name),
                kernel_name="python3",
                progress_bar=False,
                request_save_on_cell_execute=False,
                execution_timeout=CELL_TIMEOUT_S,
                extra_arguments=["--log-level=CRITICAL"],
            )
        nbformat.write(_tidy(notebook), executed / path.name)
    except papermill.PapermillExecutionError as error:
        where = f"{path.name}, cell In [{error.exec_count}]"
        failure = f"{where}: {error.ename}: {error.evalue}\n\n{error.source}"
    except (TimeoutError, RuntimeError) as error:
        failure = f"{path.name}: {error}"
    finally:
        del os.environ[FOLDER_VARIABLE]
    return path.name, time.perf_counter() - started, failure


def _fingerprint(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def _written(folder: Path) -> dict[str, str]:
    """The files that earlier runs wrote in a folder, with the fingerprint that each had then."""
    record = folder / RECORD
    lines = record.read_text(errors="replace").splitlines() if record.exists() else []
    return {name: fingerprint for fingerprint, _, name in (line.partition(" ") for line in lines)}


def _claim(folder: Path, names: Iterable[str], overwrite: bool) -> None:
    """Refuse to replace a file unless it is just as an earlier run left it."""
    written = _written(folder)
    for path in (folder / name for name in names):
        if path.exists() and not overwrite and written.get(path.name) != _fingerprint(path):
            raise InputError(
                f"{path} is not one that hcnlib figures wrote, or it has changed since; choose "
                "another folder, or add --overwrite"
            )


def _deliver(staging: Path, folder: Path, overwrite: bool) -> None:
    made = {path.name: _fingerprint(path) for path in sorted(staging.iterdir())}
    _claim(folder, made, overwrite)
    for name in made:
        with replacing(folder / name, overwrite=True) as partial:
            shutil.copyfile(staging / name, partial)
    lines = (f"{fingerprint} {name}\n" for name, fingerprint in (_written(folder) | made).items())
    (folder / RECORD).write_text("".join(lines))


def regenerate(
    notebooks: Sequence[Path], out: Path, executed: Path | None, jobs: int, overwrite: bool = False
) -> None:
    """Write every figure to `out`, and the executed notebooks to `executed` if it is given."""
    for folder in filter(None, (out, executed)):
        folder.mkdir(parents=True, exist_ok=True)
    stems = (stem for path in notebooks for stem in drawn_by(path, "show|keep"))
    _claim(out, (f"{stem}.{kind}" for stem in stems for kind in ("png", "pdf", "csv")), overwrite)
    if executed:
        _claim(executed, (path.name for path in notebooks), overwrite)
    with tempfile.TemporaryDirectory() as figures, tempfile.TemporaryDirectory() as copies:
        failures = _execute_all(notebooks, Path(figures), Path(copies), jobs)
        _deliver(Path(figures), out, overwrite)
        if executed:
            _deliver(Path(copies), executed, overwrite)
    if failures:
        raise InputError("\n\n".join(failures))
    print(f"The figures are in {out}")


def _execute_all(notebooks: Sequence[Path], out: Path, executed: Path, jobs: int) -> list[str]:
    print(
        f"Running {len(notebooks)} notebooks. The first run also compiles the kernels.", flush=True
    )
    # The later notebooks take longest, so starting with them keeps every core busy to the end.
    calls = (
        joblib.delayed(_execute)(path, out.resolve(), executed)
        for path in sorted(notebooks, reverse=True)
    )
    finished, failures = (
        joblib.Parallel(jobs, return_as="generator_unordered", batch_size=1)(calls),
        [],
    )
    for count, (name, seconds, failure) in enumerate(finished, start=1):
        outcome = "FAILED" if failure else f"{seconds:.0f} s"
        print(f"[{count}/{len(notebooks)}] {name}: {outcome}", flush=True)
        failures += [failure] if failure else []
    return failures

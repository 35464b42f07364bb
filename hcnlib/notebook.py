"""What the notebooks use to show a figure, a table or a few lines of the library."""

import functools
import inspect
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ipywidgets
import matplotlib.pyplot as plt
import nbformat
import pandas as pd
from IPython.display import Markdown, display

from hcnlib.files import write_csv
from hcnlib.resources import shipped
from hcnlib.results import markdown, readable

FOLDER_VARIABLE = "HCNLIB_FIGURES"
"""Notebooks save figures only when this names a folder, so reading or testing writes nothing."""


def show(name: str, *numbers: pd.DataFrame) -> None:
    """Show the current figure. Under `hcnlib figures`, also save it with its numbers beside it."""
    if folder := os.environ.get(FOLDER_VARIABLE):
        figure, stem = plt.gcf(), Path(folder, name)
        figure.savefig(f"{stem}.png", dpi=130, metadata={"Software": None})
        figure.savefig(f"{stem}.pdf", metadata={"CreationDate": None})
        if numbers:
            parts = [part.assign(part=i) for i, part in enumerate(numbers, start=1)]
            keep(name, pd.concat(parts) if len(parts) > 1 else numbers[0])
    plt.show()


def keep(name: str, rows: pd.DataFrame) -> None:
    """Under `hcnlib figures`, save a table beside the figures."""
    if folder := os.environ.get(FOLDER_VARIABLE):
        write_csv(rows, Path(folder, f"{name}.csv"), digits=5)


def sliders(draw: Callable[..., Any], **controls: Any) -> None:
    """Redraw a figure whenever a control moves. Each control is an argument of `draw`."""
    if os.environ.get(FOLDER_VARIABLE):  # widgets can hang papermill, and nobody is there to play
        draw()
        plt.close()
        say("*Run this cell in JupyterLab (`make lab`) to get the controls.*")
        return

    @functools.wraps(draw)
    def redraw(**values: Any) -> None:
        draw(**values)
        plt.show()

    ipywidgets.interact(redraw, **controls)


def table(rows: pd.DataFrame, **digits: int) -> None:
    """Show the named columns to that many decimals, each with its 95% interval if it has one."""
    say(markdown(readable(rows, digits) if digits else rows))


def drawn_by(path: Path, functions: str = "show") -> list[str]:
    """The names that a notebook passes to `show`, or to other functions in a regular expression."""
    cells = nbformat.read(path, as_version=4).cells
    code = "\n".join(cell.source for cell in cells if cell.cell_type == "code")
    return re.findall(rf'\b(?:{functions})\(\s*"([\w-]+)"', code)


def figure_index() -> pd.DataFrame:
    """Each shipped notebook, with the figures that it draws."""
    rows = []
    for path in sorted(shipped("notebooks").glob("*.ipynb")):
        rows.append((path.stem, ", ".join(f"`{name}`" for name in drawn_by(path))))
    return pd.DataFrame(rows, columns=["notebook", "figures"])


def source(*functions: Callable[..., Any]) -> None:
    """Show the library's own code, so that the text cannot drift from it."""
    code = "\n\n".join(inspect.getsource(getattr(f, "py_func", f)) for f in functions)
    say(f"```python\n{code}```")


def say(text: str) -> None:
    display(Markdown(text))

"""Writing results so that nothing is lost: whole or not at all, and never over an old one."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from hcnlib.checks import InputError


@contextmanager
def replacing(path: str | os.PathLike[str], overwrite: bool = False) -> Iterator[Path]:
    """Yield a temporary path beside `path`, and move it into place once it is written."""
    path = Path(path)
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists; choose another name, or pass overwrite=True")
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".partial-") as folder:
        yield Path(folder, path.name)
        os.replace(Path(folder, path.name), path)


def _as_text(value: object) -> object:
    """A leading apostrophe stops a spreadsheet from running a name as a formula."""
    risky = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if risky else value


def write_csv(table: pd.DataFrame, path: str | os.PathLike[str], digits: int | None = None) -> None:
    """Write a table in which users' text stays text. Numbers keep `digits` significant digits."""
    table = table.copy(deep=False)
    for column in table.select_dtypes(exclude=["number", "bool"]):
        table[column] = table[column].map(
            {value: _as_text(value) for value in table[column].unique()}
        )
    number = f"%.{digits}g" if digits else None
    table.rename(columns=_as_text).to_csv(
        path, index=False, float_format=number, lineterminator="\n"
    )

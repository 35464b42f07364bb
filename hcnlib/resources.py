"""Where the shipped data and notebooks are."""

from importlib.resources import files
from pathlib import Path


def shipped(folder: str) -> Path:
    """`data` or `notebooks`: inside the package once installed, and beside it in a checkout."""
    package = Path(str(files("hcnlib")))
    return package / folder if (package / folder).is_dir() else package.parent / folder

"""Fingerprints of the software, so that nothing stored is used with code that did not make it."""

import hashlib
import platform
from collections.abc import Collection, Iterable
from importlib.metadata import version
from pathlib import Path

import hcnlib

PACKAGE = Path(__file__).parent.parent


def digest(contents: Iterable[bytes]) -> str:
    """A short name that changes whenever any of the contents does."""
    return hashlib.sha256(b"".join(hashlib.sha256(c).digest() for c in contents)).hexdigest()[:24]


def code_digest(without: Collection[str] = ()) -> str:
    """A digest of every module in the package, but for some top-level modules and folders."""
    paths = sorted(PACKAGE.rglob("*.py"))
    tops = (path.relative_to(PACKAGE).parts[0].removesuffix(".py") for path in paths)
    return digest(p.read_bytes() for p, top in zip(paths, tops, strict=True) if top not in without)


VERSIONS = {
    "hcnlib": hcnlib.__version__,
    "code": code_digest(),
    "python": ".".join(platform.python_version_tuple()[:2]),
    **{name: version(name) for name in ("numba", "numpy", "pandas", "pyproj", "scipy")},
}
"""The software that the numbers depend on."""

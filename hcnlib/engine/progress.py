"""A progress bar that counts epochs, in this process or in workers."""

import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

import numpy as np
from tqdm import tqdm

REFRESH_S = 0.2
_counter: ContextVar[np.ndarray | None] = ContextVar("counter", default=None)


@contextmanager
def bar(runs: int, epochs: int, shown: bool) -> Iterator[Path | None]:
    """Show the epochs done so far. Yield a file of one counter a run, for `counting`."""
    if not shown:
        yield None
        return
    with (
        tempfile.TemporaryDirectory(prefix="hcnlib-") as folder,
        tqdm(total=epochs, unit=" epochs", leave=False, smoothing=0) as meter,
    ):
        path, done = Path(folder, "counters"), threading.Event()
        counters = np.memmap(path, np.int64, "w+", shape=runs)

        def watch() -> None:
            while not done.wait(REFRESH_S):
                meter.update(int(counters.sum()) - meter.n)

        (watcher := threading.Thread(target=watch)).start()
        try:
            yield path
        finally:
            done.set()
            watcher.join()


@contextmanager
def counting(path: Path | None, run: int) -> Iterator[None]:
    """Within this, `count` adds to one run's counter. With no path, nothing is counted."""
    token = _counter.set(np.memmap(path, np.int64, "r+", 8 * run, shape=1) if path else None)
    try:
        yield
    finally:
        _counter.reset(token)


def is_counting() -> bool:
    return _counter.get() is not None


def count(epochs: int) -> None:
    if (counter := _counter.get()) is not None:
        counter[0] += epochs


def counted(epochs: range) -> Iterator[int]:
    for epoch in epochs:
        yield epoch
        count(1)

"""How the speed benchmarks read the clock and the memory."""

import resource
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor


def seconds(call, repeats=3, clock=time.process_time):
    """The median of a few timings."""
    times = []
    for _ in range(repeats):
        start = clock()
        call()
        times.append(clock() - start)
    return statistics.median(times)


def rate(run, budget_s=0.25, most=30_000):
    """Epochs a second of `run(epochs)`, on enough epochs to fill the budget after its set-up."""
    run(2)
    set_up_s = seconds(lambda: run(2))
    epochs = 20
    while epochs < most and seconds(lambda: run(epochs), 1) < set_up_s + budget_s:  # noqa: B023
        epochs = min(2 * epochs, most)
    return epochs / seconds(lambda: run(epochs))


def ratios(slower, faster, repeats=5):
    """The ratio of two calls' times, timed in turn so that both meet the same disturbances."""
    return [seconds(slower, 1) / seconds(faster, 1) for _ in range(repeats)]


def peak_mb():
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return round(peak / (1e6 if sys.platform == "darwin" else 1e3))


def alone(function, *arguments):
    """Call it in a new process, so that the peak memory is its own."""
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        return pool.submit(function, *arguments).result()

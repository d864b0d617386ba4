"""Run a benchmark as `python -m tests.benchmarks.NAME`, with nothing else running."""

import statistics
import time


def in_turn(rounds=100, **contestants):
    """Median milliseconds of each function. They take turns, so that drift favours none."""
    times = {name: [] for name in contestants}
    for round_ in range(-2, rounds):
        for name, function in contestants.items():
            start = time.perf_counter()
            function(round_)
            if round_ >= 0:
                times[name].append(1000 * (time.perf_counter() - start))
    return {name: statistics.median(each) for name, each in times.items()}


def report(title, times, against):
    print(title)
    for name, ms in times.items():
        print(f"  {name:<22}{ms:9.2f} ms   {ms / times[against]:6.2f}x the time of {against}")

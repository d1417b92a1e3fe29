"""The stopwatch of the benchmarks."""

import time


def timed(function, *arguments, clock=time.perf_counter, **options):
    """What the call returns, and its seconds."""
    began = clock()
    result = function(*arguments, **options)
    return result, clock() - began


def repeated(call, repeats, clock=time.perf_counter):
    """What the last call returns, and the seconds of each."""
    times = []
    for _ in range(repeats):
        result, seconds = timed(call, clock=clock)
        times.append(seconds)
    return result, times

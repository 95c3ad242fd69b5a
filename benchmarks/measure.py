"""What a benchmark returns, and how it times."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Result:
    """One figure, usually a ratio of two timings from the same run, and its target if it has one."""

    name: str
    value: float
    at_least: float | None = None
    at_most: float | None = None
    detail: str = ""

    @property
    def met(self) -> bool:
        return (self.at_least is None or self.value >= self.at_least) and (
            self.at_most is None or self.value <= self.at_most
        )


def line(result: Result) -> str:
    bounds = [
        f"{sign} {bound:g}"
        for sign, bound in ((">=", result.at_least), ("<=", result.at_most))
        if bound is not None
    ]
    verdict = ("ok" if result.met else "MISS") if bounds else ""
    return f"{result.name:<66}{result.value:>11.4g}  {' '.join(bounds):<9}{verdict:<6}{result.detail}"


def report(results: Iterable[Result]) -> int:
    """Print each, and return the number of misses."""
    missed = 0
    for result in results:
        print("  " + line(result), flush=True)
        missed += not result.met
    return missed


def seconds_per_call(work: Callable[[], object], repeats: int = 5) -> float:
    """The median CPU time of `work`, after one call that warms caches and compiles."""
    work()
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return sorted(times)[repeats // 2]

"""`python -m benchmarks [NAME ...]` prints each figure beside its target, and exits 1 on a miss."""

import importlib
import sys

from benchmarks.measure import Result

SUITES = ("jamming", "simulator", "captures", "interfaces", "localization", "service", "any_env")


def line(result: Result) -> str:
    bounds = [
        f"{sign} {bound:g}" for sign, bound in ((">=", result.at_least), ("<=", result.at_most)) if bound
    ]
    verdict = ("ok" if result.met else "MISS") if bounds else ""
    return f"{result.name:<66}{result.value:>11.4g}  {' '.join(bounds):<9}{verdict:<6}{result.detail}"


def main(names: list[str]) -> int:
    if unknown := set(names) - set(SUITES):
        print(f"no benchmark {', '.join(sorted(unknown))}; choose from {', '.join(SUITES)}", file=sys.stderr)
        return 2
    missed = 0
    for name in names or SUITES:
        print(f"{name}:", flush=True)
        for result in importlib.import_module(f"benchmarks.{name}").measure():
            print("  " + line(result), flush=True)
            missed += not result.met
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

"""`python -m benchmarks [NAME ...]` prints each figure beside its target, and exits 1 on a miss."""

import importlib
import sys

from benchmarks.measure import report

SUITES = (
    "fair_scores",
    "fair_speed",
    "jamming",
    "simulator",
    "captures",
    "interfaces",
    "localization",
    "service",
    "any_env",
)


def main(names: list[str]) -> int:
    if unknown := set(names) - set(SUITES):
        print(f"no benchmark {', '.join(sorted(unknown))}; choose from {', '.join(SUITES)}", file=sys.stderr)
        return 2
    missed = 0
    for name in names or SUITES:
        print(f"{name}:", flush=True)
        missed += report(importlib.import_module(f"benchmarks.{name}").measure())
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

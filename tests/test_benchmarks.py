import subprocess
import sys
from pathlib import Path


def test_every_benchmark_still_imports():
    names = ", ".join(f"benchmarks.{path.stem}" for path in Path("benchmarks").glob("*.py"))
    done = subprocess.run([sys.executable, "-c", f"import {names}"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr

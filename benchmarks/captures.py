"""Reading a 1 GB spectrum capture from cold: the speed, and the peak memory of the process that does it."""

import multiprocessing
import os
import re
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

from benchmarks.measure import Result
from rayjam.config.spectrum import SpectrumSettings
from rayjam.jamming.recordings.spectrum import Band, load_interference

BYTES = 10**9
BAND = Band(channels=40, bandwidth_hz=2e6, carrier_hz=2.44e9, noise_floor_dbm=-105, slot_s=0.01)
# Each tool's hz_low values, segment width, bins in a segment, and timestamp.
LAYOUTS = {
    "hackrf_sweep": (
        [2400 + f + hop for f in range(0, 100, 20) for hop in (0, 10, 5, 15)],
        5,
        5,
        "%H:%M:%S.%f",
    ),
    "rtl_power": (list(range(2400, 2480, 2)), 2, 1024, "%H:%M:%S"),
}


def write_capture(path: Path, tool: str, size: int) -> None:
    """Sweeps of noise, with a carrier in one bin of ten and one value in a thousand missing."""
    lows_mhz, width_mhz, bins, clock = LAYOUTS[tool]
    rng, sweeps = np.random.default_rng(0), []
    for _ in range(16):
        levels = 10 * np.log10(rng.exponential(size=(len(lows_mhz), bins))) - 60
        levels += 30 * (rng.random(levels.shape) < 0.1)
        levels[rng.random(levels.shape) < 0.001] = -np.inf
        rows = []
        for low, row in zip(lows_mhz, levels.tolist(), strict=True):
            values = ", ".join(f"{value:.2f}" for value in row + row[-1:] * (tool == "rtl_power"))
            span = f"{low * 10**6}, {(low + width_mhz) * 10**6}, {width_mhz * 1e6 / bins:.2f}"
            rows.append(f"@, {span}, 20, {values}\n")
        sweeps.append("".join(rows))
    now, written = datetime(2025, 1, 1), 0
    with path.open("w") as stream:
        while written < size:
            now += timedelta(seconds=0.25)
            stamp = now.strftime(f"%Y-%m-%d, {clock}")
            written += stream.write(sweeps[rng.integers(len(sweeps))].replace("@", stamp))


def read_cold(path: Path) -> tuple[float, float, int]:
    """Seconds, peak resident bytes and sweeps, with an empty cache."""
    os.environ["RAYJAM_CACHE"] = str(path.with_name("cache"))
    start = time.perf_counter()
    inr = load_interference(SpectrumSettings(file=str(path)), BAND).inr
    seconds = time.perf_counter() - start
    # getrusage would include the parent's peak, which a child inherits.
    peak_kb = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    return seconds, 1024 * int(peak_kb), len(inr)


def measure(size: int = BYTES) -> list[Result]:
    results = []
    for tool in LAYOUTS:
        with tempfile.TemporaryDirectory() as folder:
            write_capture(path := Path(folder, "capture.csv"), tool, size)
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as child:
                seconds, peak, sweeps = child.submit(read_cold, path).result()
        name, detail = f"{size / 1e9:g} GB of {tool} rows", f"{sweeps:,} sweeps in {seconds:.1f} s"
        results += [
            Result(f"{name}: MB read a second", size / 1e6 / seconds, at_least=50, detail=detail),
            Result(f"{name}: peak memory, MB", peak / 1e6, at_most=1000),
        ]
    return results

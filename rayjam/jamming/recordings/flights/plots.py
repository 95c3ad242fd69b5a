"""Draws a flight log as it was read."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from rayjam.config.flights import FlightSettings
from rayjam.jamming.recordings.flights import load_track


def draw_flight(path: str | Path, settings: FlightSettings, folder: Path) -> list[Path]:
    """Saves the track from above and the height against time, with the gaps marked."""
    track = load_track(path, settings)
    samples = np.vstack([track.positions, track.seconds])
    x, y, height, seconds = np.insert(samples, track.gaps + 1, np.nan, axis=1)
    bridges = np.full((4, track.gaps.size, 3), np.nan)
    bridges[..., 0], bridges[..., 1] = samples[:, track.gaps], samples[:, track.gaps + 1]
    gap_x, gap_y, gap_height, gap_seconds = bridges.reshape(4, -1)

    figure = Figure(figsize=(7, 3.4), layout="constrained")
    figure.suptitle(Path(path).name, parse_math=False)
    above, side = figure.subplots(1, 2)
    above.plot(x, y, linewidth=1, label="Track")
    side.plot(seconds, height, linewidth=1)
    if track.gaps.size:
        above.plot(gap_x, gap_y, ".:", color="tab:red", label=f"Gaps ({track.gaps.size})")
        side.plot(gap_seconds, gap_height, ".:", color="tab:red")
    above.plot(x[0], y[0], "o", color="tab:green", label="Start")
    above.plot(x[-1], y[-1], "x", color="black", label="End")
    above.set(xlabel="East (m)" if track.origin else "x (m)", ylabel="North (m)" if track.origin else "y (m)")
    above.set_aspect("equal", adjustable="datalim")
    side.set(xlabel="Time (s)", ylabel="Height above the ground (m)")
    side.set_ylim(np.array([-0.03, 1.08]) * max(track.positions[2].max(), 1))
    figure.legend(loc="outside lower center", ncols=4, frameon=False)

    folder.mkdir(parents=True, exist_ok=True)
    picture = folder / f"{Path(path).stem}-flight.png"
    figure.savefig(picture, dpi=200)
    return [picture]

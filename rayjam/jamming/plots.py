"""A map of an episode and its spectrum waterfall."""

from collections import deque
from pathlib import Path

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import ListedColormap, to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from PIL import Image

from rayjam.config.scenario import Scenario
from rayjam.jamming.world.channel import RX, from_db
from rayjam.jamming.world.simulator import Decide, Simulator

WATERFALL_SLOTS, ANIMATED_SLOTS = 120, 40
DELIVERED, LOST, IDLE, JAMMER = "#0072b2", "#e69f00", "#b0b0b0", "#b2182b"
CELLS = {
    "empty": "white",
    "delivered": DELIVERED,
    "lost": LOST,
    "jammed": JAMMER,
    "lost to a jammer": "black",
}


def waterfall_row(world: Simulator) -> np.ndarray:
    """Each channel's index into CELLS in the last slot. With several pairs on it, their majority decides."""
    channels = world.scenario.channels
    users = np.bincount(world.actions[0], minlength=channels + 1)[:channels]
    through = np.bincount(world.actions[0], world.ack[0], channels + 1)[:channels] * 2 >= users
    typical_gains = np.median(world.channel.emitter_gains[:, RX, 0], axis=1)
    jammed = 1 + typical_gains @ world.emitters.mean_power()[0] > from_db(world.scenario.sensing.threshold_db)
    return np.select([(users > 0) & through, (users > 0) & jammed, jammed, users > 0], [1, 4, 3, 2], 0)


class Recording:
    """Keeps the latest slots of the first environment, and draws them."""

    def __init__(self, scenario: Scenario) -> None:
        self._rows: deque[np.ndarray] = deque(maxlen=WATERFALL_SLOTS)
        self._figure = Figure(figsize=(10, 3.8), dpi=100)
        self._canvas = FigureCanvasAgg(self._figure)
        chart = self._figure.add_axes((0.06, 0.2, 0.52, 0.7), aspect="equal", xlabel="km", ylabel="km")
        chart.set(xlim=(0, scenario.area_m[0] / 1000), ylim=(0, scenario.area_m[1] / 1000))
        self._pairs = chart.scatter([], [], s=min(25, max(1, 4000 / scenario.pairs)), linewidths=0)
        self._jammers = chart.scatter([], [], s=90, marker="X", color=JAMMER)
        self._title = chart.set_title(" ")
        band = self._figure.add_axes(
            (0.66, 0.2, 0.32, 0.7), xlabel="channel", ylabel="slots ago", title="Spectrum"
        )
        self._cells = np.zeros((WATERFALL_SLOTS, scenario.channels), int)
        colours = ListedColormap(list(CELLS.values()))
        self._image = band.imshow(
            self._cells, colours, vmin=-0.5, vmax=4.5, aspect="auto", interpolation="nearest"
        )
        legend = list((CELLS | {"idle": IDLE}).items())[1:]
        handles = [Patch(color=colour, label=label) for label, colour in legend]
        self._figure.legend(handles=handles, loc="lower center", ncols=len(handles), frameon=False)
        # Everything else is drawn once: a frame then costs a few milliseconds.
        self._moving = (self._pairs, self._jammers, self._title, self._image)
        self._canvas.draw()
        self._background = self._canvas.copy_from_bbox(self._figure.bbox)

    def add(self, world: Simulator) -> None:
        self._rows.appendleft(waterfall_row(world))

    def frame(self, world: Simulator) -> np.ndarray:
        """(height, width, 3) bytes."""
        state = np.where(world.actions[0] == world.scenario.channels, 2, ~world.ack[0])
        self._pairs.set_offsets(world.tx[:2, 0].T / 1000)
        self._pairs.set_facecolor(np.array([to_rgb(colour) for colour in (DELIVERED, LOST, IDLE)])[state])  # type: ignore[arg-type]
        self._jammers.set_offsets(world.emitters.positions[:2, 0].T / 1000)
        self._title.set_text(f"Slot {world.slot}: {world.delivered[0].mean():.0%} delivered")
        if self._rows:
            self._cells[: len(self._rows)] = self._rows
        self._image.set_data(self._cells)
        self._canvas.restore_region(self._background)
        for artist in self._moving:
            self._figure.draw_artist(artist)
        return np.asarray(self._canvas.buffer_rgba())[..., :3].copy()


def draw_episode(world: Simulator, decide: Decide, folder: Path) -> list[Path]:
    """Write the start of an episode as `waterfall.png` and `episode.gif`."""
    recording, frames = Recording(world.scenario), []
    slots = min(world.scenario.slots, WATERFALL_SLOTS + ANIMATED_SLOTS)
    for slot in range(slots):
        world.step(*decide())
        recording.add(world)
        if slot >= slots - ANIMATED_SLOTS:
            frames.append(Image.fromarray(recording.frame(world)))
    folder.mkdir(parents=True, exist_ok=True)
    still, film = folder / "waterfall.png", folder / "episode.gif"
    frames[-1].save(still)
    palette = frames[-1].quantize(64, Image.Quantize.FASTOCTREE)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    first.save(film, save_all=True, append_images=rest, duration=125, loop=0, optimize=False)
    return [still, film]

"""A picture of a scenario: its first test task's map, its link budget, and the interference at one radio."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from rayjam.config.scenario import Scenario
from rayjam.jamming.kernels.fastmath import F32
from rayjam.jamming.plots import DELIVERED, JAMMER
from rayjam.jamming.world.channel import RX, to_gains
from rayjam.jamming.world.ground_loss import coefficients, loss_terms
from rayjam.jamming.world.simulator import Simulator

SLOTS_SHOWN = 120


def draw_scenario(scenario: Scenario, folder: Path) -> Path:
    world = Simulator(scenario, 0, ("test", 0))
    figure = Figure(figsize=(14, 4.4), dpi=100, layout="constrained")
    figure.suptitle(f"{scenario.name}: task test-0", parse_math=False)
    for draw, panel in zip((_map, _budget, _interference), figure.subplots(1, 3), strict=True):
        draw(panel, world)
    folder.mkdir(parents=True, exist_ok=True)
    figure.savefig(path := folder / "scenario.png")
    return path


def _map(panel: Axes, world: Simulator) -> None:
    width, depth = world.scenario.area_m
    panel.set(
        title="At the start", xlabel="x (m)", ylabel="y (m)", xlim=(0, width), ylim=(0, depth), aspect="equal"
    )
    panel.plot(world.ends[:, 0, 0, :500], world.ends[:, 1, 0, :500], color="grey", linewidth=0.8, zorder=1)
    drones = panel.scatter(
        world.tx[0, 0], world.tx[1, 0], c=world.tx[2, 0], s=np.clip(4000 / world.scenario.pairs, 1, 40)
    )
    panel.figure.colorbar(drones, ax=panel, label="transmitter's height (m)", shrink=0.7)
    panel.scatter(
        world.emitters.positions[0, 0], world.emitters.positions[1, 0], s=90, marker="X", color=JAMMER
    )
    for name, (x, y, height) in zip(
        world.emitters.names, world.emitters.positions[:, 0, :12].T, strict=False
    ):
        label = f"{name}, {height:.0f} m"
        panel.annotate(
            label, (x, y), (0, 7), textcoords="offset points", ha="center", fontsize=8, parse_math=False
        )


def _budget(panel: Axes, world: Simulator) -> None:
    scenario, radio, height_m = world.scenario, world.scenario.radio, float(np.median(world.tx[2]))
    distances = np.geomspace(5, max(np.hypot(*scenario.area_m), 2 * scenario.pair_range_m, 10), 200).astype(
        F32
    )
    gains_db = 10 * np.log10(to_gains(distances**2, world.channel.constants) + 1e-30)
    panel.plot(distances, radio.power_dbm + gains_db, color=DELIVERED, label="a pair")
    if scenario.jammers:
        power_dbm = max(group.power_dbm for group, count in scenario.groups if count)
        if radio.ground_loss:
            terms = loss_terms(distances, np.full_like(distances, height_m), coefficients(radio.ground_loss))
            for loss_db, style, sight in ((terms[1], "-", "in sight"), (terms[2], "--", "out of sight")):
                received_db = power_dbm + world.channel.law.ground_gain_db - loss_db
                panel.plot(distances, received_db, style, color=JAMMER, label=f"a ground jammer, {sight}")
        else:
            panel.plot(distances, power_dbm + gains_db, "--", color=JAMMER, label="the strongest jammer")
    panel.axhline(scenario.sinr_threshold_db, color="black", linewidth=0.8, label="SINR threshold")
    panel.axhline(scenario.sensing.threshold_db, color="black", linestyle=":", label="flag threshold")
    panel.axvline(scenario.pair_range_m, color="grey", linewidth=0.8, label="pair range")
    panel.set(
        title="Mean received power", xscale="log", xlabel="distance (m)", ylabel="over the noise floor (dB)"
    )
    panel.legend(fontsize=8, loc="upper right")


def _interference(panel: Axes, world: Simulator) -> None:
    """The pairs hop at random, so that a jammer that listens has something to strike."""
    scenario, rng, rows = world.scenario, np.random.default_rng(0), []
    for _ in range(min(SLOTS_SHOWN, scenario.slots)):
        world.step(rng.integers(scenario.channels, size=world.actions.shape))
        rows.append(world.channel.emitter_gains[:, RX, 0, 0] @ world.emitters.mean_power()[0])
    levels_db = 10 * np.log10(1 + np.array(rows))
    image = panel.imshow(
        levels_db, "magma", vmin=0, vmax=max(levels_db.max(), 10), aspect="auto", interpolation="nearest"
    )
    panel.figure.colorbar(image, ax=panel, label="over the noise floor (dB)")
    panel.set(title="Jammers and capture at one receiver", xlabel="channel", ylabel="slot")
    panel.xaxis.set_major_locator(MaxNLocator(integer=True))

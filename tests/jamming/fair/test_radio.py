"""A radio's memory, forecast and options, on readings that are made up by hand."""

import numpy as np
import pytest
import torch
from numba import njit

from rayjam.config.jamming import AgentSettings, load_scenario
from rayjam.jamming import Simulator
from rayjam.jamming.agents.fair import hops
from rayjam.jamming.agents.fair.features import INPUTS, column
from rayjam.jamming.agents.fair.memory import followed, updated_doubt
from rayjam.jamming.agents.fair.network import CHOICES, POWERS, initial_weights, logits, sample
from rayjam.jamming.agents.fair.swarm import Swarm
from rayjam.jamming.kernels.formulas import clipped, compiled, is_above, is_equal, larger, softsign
from rayjam.meta.weights import to_arrays


def watch(patterns, channels=16):
    """The forecast after each pattern of flags."""
    state = hops.Forecasts.fresh(1, channels)
    for flagged in patterns:
        hops.forecast_hops(np.isin(np.arange(channels), flagged)[None], True, *state)
        yield state


def sweep(slots, width=3, dwell=2):
    return [(5 * (slot // dwell) + np.arange(width)) % 16 for slot in range(slots)]


def test_a_formula_gives_the_same_compiled_and_on_tensors():
    def formula(x, y):
        return [clipped(softsign(x) / (2 - y), -0.2, 0.3), larger(x, y) * is_above(x, 0) + is_equal(y, 1)]

    in_kernel = compiled(formula)
    call = njit(lambda x, y: in_kernel(x, y))
    for x, y in [(3.0, 1.0), (-0.1, 0.5), (-9.0, 1.0), (0.2, 0.7)]:
        assert call(x, y) == pytest.approx([one.item() for one in formula(*torch.tensor([x, y]))])


def test_a_trace_that_is_reset_starts_from_its_gain_and_never_goes_below_zero():
    assert followed(0.8, 0.0, 0.05, 1.0, 0) == 0
    assert followed(0.8, 1.0, 0.3, 1.0, 0) == pytest.approx(0.3)
    assert followed(0.8, 1.0, 0.5, 0.0, 0) == pytest.approx(0.9)


def test_a_sweep_is_foreseen_in_the_slot_before_it_hops_and_not_earlier():
    patterns = sweep(402)
    risks = [state.bands[0, hops.RISK].copy() for state in watch(patterns)]
    now, then = patterns[398], patterns[400]
    assert risks[398][now].min() > 0.95 and risks[398][then].max() < 0.05
    assert risks[399][then].min() > 0.45 and risks[399][now].max() < 0.45
    assert np.delete(risks[399], [*now, *then]).max() < 0.1


def test_a_jammer_with_no_pattern_earns_no_trust():
    *_, state = watch(np.random.default_rng(0).integers(16, size=(600, 1)))
    assert state.numbers[0, hops.TRUST] < 0.1


def test_a_lone_flag_is_mended_against_wide_jammers_and_kept_against_narrow_ones():
    *_, wide = watch([*sweep(60), [0, 1, 2, 4, 5, 10]])
    assert np.flatnonzero(wide.bands[0, hops.PATTERN]).tolist() == [0, 1, 2, 3, 4, 5]
    *_, narrow = watch([*sweep(60, width=1), [10]])
    assert np.flatnonzero(narrow.bands[0, hops.PATTERN]).tolist() == [10]


def test_unsafe_channels_swap_with_the_safe_ones_at_the_top_and_a_wrong_flag_leaves_no_trace():
    partners = [
        state.swaps[0, hops.PARTNER].tolist() for state in watch([[1, 4, 6], [1, 2, 4, 6], [1, 4, 6]], 8)
    ]
    assert partners[0] == partners[2] == [0, 5, 2, 3, 7, 1, 6, 4]
    assert partners[1] == [0, 5, 7, 3, 4, 1, 6, 2]


def test_doubt_grows_only_when_most_tested_channels_surprise():
    assert updated_doubt(*torch.tensor([0.1, 1, 10])) == 0
    assert updated_doubt(*torch.tensor([0.1, 9, 10])) == pytest.approx(0.6)


def test_the_options_are_the_own_channel_and_others_that_avoid_the_jammer():
    scenario = load_scenario(pairs=2, channels=5, jammers=1, jammer={"behaviour": "comb"}, area_m=[300, 300])
    world = Simulator(scenario, 0, senses_energy=True)
    swarm = Swarm(world.readings, AgentSettings(carry=False), 0, np.random.default_rng(0))
    jammed = world.sensor.jammed[0, 0].argmax()
    own, others = (jammed + 1) % 5, (jammed + 2) % 5
    for _ in range(20):
        swarm.observe()
        world.step(np.array([[own, others]]))
    inputs, options = swarm.observe()
    assert options[0, 0] == own and options[0, -1] == 5
    assert not {own, jammed} & set(options[0, 1:-1]) and options[0, 1] != others
    assert inputs[0, column("sent")] == inputs[0, column("quiet", "stay")] == 1
    assert inputs[0, column("habit", "stay")] == pytest.approx(1 - 0.97**20, abs=1e-5)


@pytest.mark.parametrize("channels", [2, 17, 1024])
def test_the_inputs_are_as_many_on_any_band_and_stay_bounded(channels):
    world = Simulator(
        load_scenario("field", pairs=3, channels=channels, jammers=0), 0, envs=2, senses_energy=True
    )
    swarm, rng = Swarm(world.readings, AgentSettings(), 0, np.random.default_rng(0)), np.random.default_rng(0)
    for slot in range(120):
        inputs, options = swarm.observe()
        assert inputs.shape == (6, len(INPUTS)) and np.abs(inputs).max() < 8
        assert (options[:, :-1] < channels).all() and options.min() >= 0
        world.step(rng.integers(channels + 1, size=(2, 3)) * (slot % 40 > 30))  # long runs of collisions


def test_the_network_gives_the_same_on_arrays_and_on_tensors():
    weights = initial_weights(40, torch.Generator().manual_seed(0))
    inputs = torch.randn(7, len(INPUTS), generator=torch.Generator().manual_seed(1))
    found = logits(to_arrays(weights), inputs.numpy())
    np.testing.assert_allclose(found, logits(weights, inputs), atol=1e-4)


def test_options_and_powers_are_drawn_by_their_softmax():
    chances, powers = np.arange(1, CHOICES + 1) / sum(range(CHOICES + 1)), np.array([0.7, 0.1, 0.2, 1e-9])
    scores = np.tile(np.log(np.concatenate([chances, 50 * powers])), (40_000, 1)).astype(np.float32)
    channels, drawn, found, power_chances = sample(scores, np.tile(np.arange(CHOICES), (40_000, 1)), True, 1)
    assert np.bincount(channels) / 40_000 == pytest.approx(chances, abs=0.01)
    assert np.bincount(drawn, minlength=POWERS) / 40_000 == pytest.approx(powers, abs=0.01)
    assert found[0] == pytest.approx(chances, abs=1e-5) and power_chances == pytest.approx(
        powers[drawn], abs=1e-5
    )

"""What the shipped policy scores, in the simulator and as separate ONNX radios."""

import numpy as np
import pytest
import torch

from benchmarks.onnx_swarm import own_readings, score_swarm
from examples.onnx_radio import Radio
from rayjam.jamming.agents.fair import export, network, observing, swarm
from rayjam.jamming.agents.fair.features import column
from rayjam.jamming.agents.fair.rollout import Chooser
from rayjam.meta.weights import to_arrays
from rayjam.policy import episodes, evaluate, load_policy

SHARED = "tests/policy/saved/format-1-shared"
NOISY = ["scenario.sensing.missed_detection=0.05", "scenario.sensing.false_alarm=0.02"]
LEVELS = "scenario.radio.power_levels_dbm=[0, 6, 12, 18]"
SMALL = ["scenario=contested", "scenario.pairs=12", "scenario.channels=27", "scenario.jammers=2"]


def scored(*words, policy="uav-fair"):
    return evaluate(policy, ["tasks.test=3", "scenario.slots=1000", *words], compare=False)


def play(words, slots):
    """Each slot's readings and inputs, under the shipped policy."""
    policy, rng = load_policy("uav-fair", words), np.random.default_rng(0)
    world, _ = policy.problem.episode(policy.pool.slots[0], policy.problem.tasks("test")[0], 0)
    price = policy.config.agent.transmit_cost * (len(world.spec.levels_dbm) > 1)
    radios, choose = swarm.Swarm(world.readings, policy.config.agent, price, rng), Chooser(world, rng)
    for _ in range(slots):
        inputs, options = radios.observe()
        scores = network.logits(to_arrays(policy.pool.slots[0]), inputs)
        yield world.readings, inputs, scores
        world.step(*choose(scores, options))


@pytest.mark.parametrize(
    ("words", "floor"),
    [
        (["scenario=paper"], 0.7),
        (["scenario=reuse"], 0.92),
        (["scenario=reuse", "scenario.sensing.lost_announcements=1"], 0.92),
        (["scenario=field"], 0.8),
        (["scenario=contested"], 0.95),
        (["scenario=contested", "scenario.sensing.false_alarm=0.001"], 0.94),
        (["scenario=contested", *NOISY, "scenario.sensing.half_duplex=true"], 0.91),
        (["scenario.sinr_threshold_db=15"], 0.985),
    ],
)
def test_it_needs_no_training(words, floor):
    assert scored(*words)["fair_success"] > floor


@pytest.mark.parametrize("levels", [[], [LEVELS]])
def test_it_scores_the_same_through_the_environment_view(levels):
    policy = load_policy("uav-fair", ["scenario=field", *levels])
    problem, weights, (task, seed) = policy.problem, policy.pool.slots[0], episodes(policy.problem, "test")[0]
    generator = torch.Generator().manual_seed(0)

    def act(names, observations):
        chances = problem.action_logits(weights, torch.from_numpy(observations)).softmax(1)
        return chances.multinomial(1, generator=generator)[:, 0].numpy()

    env = problem.environment(weights, task, seed)
    observations, total = env.reset(seed)[0], 0
    while names := env.agents:
        actions = dict(zip(names, act(names, np.stack(list(observations.values()))), strict=True))
        observations, rewards, *_ = env.step(actions)
        total += np.mean(list(rewards.values())) / policy.config.scenario.slots
    ours, outside = problem.score(weights, task, seed).metrics, problem.score_outside(act, task, seed).metrics
    assert [total, outside["success_rate"]] == pytest.approx([ours["success_rate"]] * 2, abs=0.02)
    assert outside["radiated_mw"] == pytest.approx(ours["radiated_mw"], rel=0.25)


def test_a_price_on_power_halves_the_energy_for_a_bit():
    full, saving = scored("scenario=field"), scored("scenario=field", LEVELS)
    assert saving["energy_nj_per_bit"] < 0.5 * full["energy_nj_per_bit"]
    assert saving["fair_success"] > full["fair_success"] - 0.02


@pytest.mark.parametrize(
    ("errors", "share"), [([], 1), (["scenario.sensing.false_alarm=0.001"], 1), (NOISY, 0)]
)
def test_radios_move_in_step_only_while_it_works(errors, share):
    inputs = [inputs for _, inputs, _ in play(["scenario=contested", *errors], 300)]
    assert inputs[0][:, column("in_step")].all()
    assert inputs[-1][:, column("in_step")].mean() == pytest.approx(share, abs=0.05)


@pytest.mark.parametrize(
    "words", [SMALL, [*SMALL, *NOISY], ["scenario=field", LEVELS], [*SMALL, "agent.forecast=false"]]
)
def test_the_export_computes_the_kernels_logits_from_one_radios_readings_alone(words, monkeypatch):
    policy, seen = load_policy("uav-fair", words), []
    radio = export.Radio(policy.pool.slots[0], policy.problem._setting({}), policy.config.agent)
    sample = export.sample_actions
    monkeypatch.setattr(
        export, "sample_actions", lambda scores, mark: seen.append(scores) or sample(scores, mark)
    )
    memory, key, same = radio.fresh_memory(), int(np.random.default_rng(0).integers(2**62)), []
    for readings, _, scores in play(words, 200):
        place = int(observing.mix(key + readings.slot, 5)) % observing.NOISE_PLACES
        backoffs = readings.scenario.backoffs_db
        memory["radio"][-1] = backoffs[readings.levels[0, 5]]  # the simulator's draw, in place of its own
        seen.clear()
        _, *after = radio(
            torch.tensor([place / observing.NOISE_PLACES**2]),
            *map(torch.tensor, own_readings(readings)[5].values()),
            *memory.values(),
        )
        memory = dict(zip(memory, after, strict=True))
        same.append(np.allclose(seen[0], scores[5, : network.CHOICES], atol=0.02))
    assert np.mean(same) > 0.97  # rounding may break a tie between two channels the other way


@pytest.fixture(scope="module", params=["uav-fair", SHARED])
def exported(request, tmp_path_factory):
    """Exported for exact flags, and then used with others."""
    path = tmp_path_factory.mktemp("export") / "radio.onnx"
    load_policy(request.param, ["scenario=contested"]).export(path)
    return request.param, path


def test_separate_onnx_radios_with_sensing_errors_score_as_the_simulators_do(exported):
    source, path = exported
    policy = load_policy(source, ["scenario=contested", *NOISY, "scenario.slots=500", "tasks.test=1"])
    ((_, seed),) = episodes(policy.problem, "test")
    theirs = score_swarm(path, policy.config.scenario, seed, ("test", 0)).metrics["success_rate"]
    assert theirs == pytest.approx(evaluate(policy, compare=False)["success_rate"], abs=0.02)


@pytest.mark.parametrize("wild", [np.nan, np.inf, -np.inf, 1e30, -1e30])
def test_a_wild_reading_counts_as_missing_and_leaves_the_memory_sound(exported, wild):
    clean, struck = Radio(str(exported[1])), Radio(str(exported[1]))
    for slot, (readings, _, _) in enumerate(play(["scenario=contested"], 30)):
        given = own_readings(readings)[0] | {"uniform": np.float32([0.3])}
        missing, broken = dict(given), dict(given)
        if slot % 10 == 0:
            for name in ("delivered", "link_margin_db", "jammed", "energy_db", "neighbours"):
                missing[name], broken[name] = (
                    np.full_like(given[name], np.nan),
                    np.full_like(given[name], wild),
                )
            broken["channel"], missing["channel"] = np.array([[10**9]]), np.array([[-1]])
        assert clean.decide(**missing) == struck.decide(**broken)
    assert 0 <= struck.decide(**given | {"uniform": np.float32([wild])}) <= 80
    assert all(np.isfinite(part).all() for part in struck.memory.values())

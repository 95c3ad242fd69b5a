"""The anti-jamming problem against stock RLlib, on one thread each."""

import time

import numpy as np
import torch

from benchmarks.measure import Result, seconds_per_call
from rayjam.config import Overrides, load_config
from rayjam.config.jamming import AgentSettings, load_scenario
from rayjam.jamming import Simulator
from rayjam.jamming.agents.observation import Observer
from rayjam.meta import FineTuner, Trainer
from rayjam.policy import Policy, evaluate, make_problem, new_trainer
from rayjam.rllib.spaces import iteration_tasks
from rayjam.service.cluster import connect


def training_rate(slots: int = 500) -> float:
    """Agent-steps per second of `mfq`: in each slot the simulator, acting, and 32 samples for every pair."""
    problem = make_problem(load_config("mfq"))
    tuner, task = FineTuner(problem, problem.initial_weights(0)), problem.tasks("train")[0]
    tuner.run(task, 0, problem.config.adapt.replay_size)  # a full replay buffer is the slow case
    return slots * problem.config.scenario.pairs / seconds_per_call(lambda: tuner.run(task, 1, slots), 3)


def simulator_costs(name: str, envs: int, slots: int) -> tuple[float, float]:
    """Seconds per agent-step and per co-channel link, with observations and mean actions."""
    scenario = load_scenario(name)
    world, observer = (
        Simulator(scenario, 0, envs=envs, locates_jammers=True),
        Observer.of(scenario, AgentSettings()),
    )
    actions = np.random.default_rng(0).integers(scenario.channels, size=(slots, envs, scenario.pairs))

    def run() -> None:
        for chosen in actions:
            world.step(chosen)
            observer.lists(world.readings)

    users = np.array(
        [np.bincount(row, minlength=scenario.channels) for row in actions.reshape(-1, scenario.pairs)]
    )
    seconds = seconds_per_call(run)
    return seconds / actions.size, seconds / (users * (users - 1)).sum()


def train_for(preset: str, overrides: Overrides = (), seconds: float = np.inf) -> tuple[Policy, float]:
    """The preset's own schedule, cut off before it passes `seconds` of CPU time; and the time taken."""
    config = load_config(preset, overrides)
    problem = make_problem(config)
    if seconds < np.inf:
        Trainer(problem).step(iteration_tasks(problem, 0))  # compiles
    trainer, start, used = new_trainer(problem), time.process_time(), 0.0
    for iteration in range(config.iterations):
        state = trainer.state() if seconds < np.inf else {}
        trainer.step(iteration_tasks(problem, iteration))
        if time.process_time() - start > seconds:
            trainer.load_state(state)
            break
        used = time.process_time() - start
    return Policy(config, trainer.pool), used


def measure() -> list[Result]:
    torch.set_num_threads(1)
    with connect(None):
        from benchmarks import stock_rllib

        stock_sampling, stock_training = stock_rllib.sampling_rate(), stock_rllib.dqn_rate()
    ours = training_rate()
    (step_s, link_s), (_, swarm_link_s) = simulator_costs("paper", 64, 200), simulator_costs("swarm", 1, 20)
    early, used = train_for("mmfq-shared", seconds=10)
    same_tasks = ["tasks.test=6"]
    shared, paper = (
        evaluate(one, same_tasks, compare=False)["success_rate"] for one in (early, train_for("mmfq")[0])
    )
    return [
        Result(
            "per-pair training / stock RLlib DQN",
            ours / stock_training,
            at_least=75,
            detail=f"{ours:,.0f} and {stock_training:,.0f} agent-steps/s; the aim is 150",
        ),
        Result(
            "simulator / stock RLlib sampling",
            1 / step_s / stock_sampling,
            at_least=200,
            detail=f"{1 / step_s:,.0f} and {stock_sampling:,.0f} agent-steps/s",
        ),
        Result(
            "cost per co-channel link, swarm / paper",
            swarm_link_s / link_s,
            at_most=1,
            detail=f"{swarm_link_s * 1e9:.1f} and {link_s * 1e9:.1f} ns",
        ),
        Result(
            "mmfq-shared within 10 CPU-s / mmfq's final score",
            shared / paper,
            at_least=1,
            detail=f"{shared:.3f} after {used:.1f} s, and {paper:.3f}",
        ),
    ]

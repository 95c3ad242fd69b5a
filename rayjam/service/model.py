"""A policy as an MLflow model: `mlflow.pyfunc.load_model("runs:/RUN_ID/model").predict(observations)`."""

from __future__ import annotations

from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from rayjam.errors import InputError

if TYPE_CHECKING:
    from mlflow import MlflowClient

NAME = "model"


class PolicyModel:
    """Acts with the weights as they are. A run logs `Policy.deployed`, so they are those that it scored."""

    def __init__(self, folder: str) -> None:
        from rayjam.policy import load_policy

        self.policy = load_policy(folder, {"device": "cpu"})

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> np.ndarray:
        """(agents, observation), as the environment gives them, to (agents, actions) probabilities."""
        import torch

        pool, problem = self.policy.pool, self.policy.problem
        observations = torch.from_numpy(np.array(model_input, dtype=np.float32))
        shape = problem.spaces()[0].shape
        if tuple(observations.shape[1:]) != shape:
            raise InputError(
                f"the input needs a row of {shape} for each agent, and has shape {tuple(observations.shape)}"
            )
        weights = pool.slots[int(pool.counts.argmax()) if pool.counts.any() else 0]
        with torch.no_grad():
            return problem.action_logits(weights, observations).softmax(-1).numpy()


def _load_pyfunc(data_path: str) -> PolicyModel:
    """MLflow calls this, by name."""
    return PolicyModel(data_path)


def log_model(client: MlflowClient, uri: str, run_id: str, policy: Path) -> None:
    """Log the policy folder as the run's model, unless it has one. Nothing is pickled."""
    import mlflow

    run = client.get_run(run_id)
    logged = run.outputs.model_outputs if run.outputs else []
    if any(client.get_logged_model(one.model_id).status == "READY" for one in logged):
        return
    mlflow.set_tracking_uri(uri)
    mlflow.set_experiment(experiment_id=run.info.experiment_id)
    mlflow.models.Model.log(
        None,
        mlflow.pyfunc,
        name=NAME,
        run_id=run_id,
        loader_module=__name__,
        data_path=str(policy),
        # rayjam itself is left out: it is on no index, so that name could install a stranger's package.
        pip_requirements=[
            f"{name}=={version(name).partition('+')[0]}" for name in ("torch", "numpy", "numba")
        ],
    )

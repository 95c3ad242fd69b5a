"""Reading back what a run sent to MLflow."""

from mlflow import MlflowClient

from rayjam.service.folders import load_record
from rayjam.service.storage import open_folder


def tracked(folder, uri=None):
    """The client, and the one MLflow run of a run folder; None if it has none yet."""
    record = load_record(open_folder(folder))
    client = MlflowClient(uri or record.tracking_uri)
    experiments = [experiment.experiment_id for experiment in client.search_experiments()]
    runs = client.search_runs(experiments, f"tags.`rayjam.key` = '{record.key}'")
    assert len(runs) <= 1
    return client, runs[0] if runs else None


def steps(client, run, metric="train/loss"):
    return sorted(point.step for point in client.get_metric_history(run.info.run_id, metric))


def children(client, run):
    return client.search_runs([run.info.experiment_id], f"tags.`mlflow.parentRunId` = '{run.info.run_id}'")

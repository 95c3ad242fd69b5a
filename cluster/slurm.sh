#!/usr/bin/env bash
#SBATCH --job-name=rayjam
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=8
#SBATCH --time=04:00:00
#SBATCH --signal=B:TERM@120
#SBATCH --requeue
#SBATCH --open-mode=append
#
#   sbatch cluster/slurm.sh /shared/runs/first train mmfq workers=8
#   sbatch --nodes=4 cluster/slurm.sh /shared/runs/search sweep tune_configs/mmfq.yaml
#
# Two minutes before the time limit the run writes a checkpoint and requeues itself; it then resumes.
# Nodes are taken to be offline: fetch backbones beforehand, as docs/clusters.md shows.
set -euo pipefail

fail() { echo "slurm.sh: $*" >&2; exit 2; }
[[ $# -ge 2 && ($2 == train || $2 == sweep) ]] || fail "usage: sbatch slurm.sh OUT train|sweep [ARGUMENT...]"
out=$(realpath -m "$1")
shift

export HF_HUB_OFFLINE=${HF_HUB_OFFLINE:-1}
# SQLite's locks fail over a network file system. With no server, each run gets a store that only it writes.
[[ ${MLFLOW_TRACKING_URI:-} != sqlite:* ]] || fail "MLFLOW_TRACKING_URI must be a server, or unset: not SQLite"
export MLFLOW_TRACKING_URI=${MLFLOW_TRACKING_URI:-sqlite:///$out.mlflow/mlflow.db}

# Ray's sockets and logs. Its ports are any free ones, so jobs can share a node.
RAY_TMPDIR=$(mktemp -d /tmp/rayjam.XXXXXX)
export RAY_TMPDIR
steps=()
trap 'kill "${steps[@]}" 2>/dev/null || true; wait; rm -rf "$RAY_TMPDIR"' EXIT

start_cluster() {
    local node_script=${RAYJAM_NODE_SCRIPT:-$SLURM_SUBMIT_DIR/cluster/node.sh} head_ip host
    [[ -x $node_script ]] || fail "submit from the checkout, or set RAYJAM_NODE_SCRIPT to its cluster/node.sh"
    RAY_AUTH_TOKEN=$(python -c 'import secrets; print(secrets.token_hex(32))')
    RAY_PORT=$(python -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
    export RAY_AUTH_TOKEN RAY_PORT RAYJAM_STATE=$RAY_TMPDIR CPUS=$SLURM_CPUS_PER_TASK
    address_of() { getent ahostsv4 "$1" | awk '$1 !~ /^127\./ { print $1; exit }'; }
    head_ip=$(address_of "$SLURMD_NODENAME")
    [[ -n $head_ip ]] || fail "$SLURMD_NODENAME has no address but loopback, so other nodes cannot join it"
    NODE_IP=$head_ip DASHBOARD=false DASHBOARD_PORT=0 "$node_script" head &
    steps+=($!)
    for host in $(scontrol show hostnames "$SLURM_JOB_NODELIST"); do
        [[ $host != "$SLURMD_NODENAME" ]] || continue
        NODE_IP=$(address_of "$host") srun --nodes=1 --ntasks=1 --nodelist="$host" "$node_script" join "$head_ip" &
        steps+=($!)
    done
    export RAY_ADDRESS=$head_ip:$RAY_PORT
    timeout 300 python -c '
import os, time, ray
ray.init(logging_level="ERROR")
while len(ray.nodes()) < int(os.environ["SLURM_JOB_NUM_NODES"]):
    time.sleep(1)' || fail "not every node joined within five minutes"
}
[[ ${SLURM_JOB_NUM_NODES:-1} -eq 1 ]] || start_cluster

if [[ -f $out/run.json ]]; then
    python -m rayjam resume "$out" &
else
    python -m rayjam "$@" --out "$out" &
fi
run=$!
signalled=false
trap 'signalled=true; kill -TERM "$run" 2>/dev/null || true' TERM

# A signal ends `wait` early, so wait until the run itself has gone.
while :; do
    status=0
    wait "$run" || status=$?
    kill -0 "$run" 2>/dev/null || break
done
# `scancel` sends SIGTERM too, but a cancelled job is no longer RUNNING, and stays cancelled.
if [[ $signalled == true && $status -ne 0 && $(squeue -h -j "$SLURM_JOB_ID" -o %T) == RUNNING ]]; then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"

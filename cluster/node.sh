#!/usr/bin/env bash
# Run one node of a rayjam cluster in the foreground, until Ctrl-C or SIGTERM.
#
#   cluster/node.sh head                      Ray and MLflow, for this machine alone
#   NODE_IP=10.0.0.1 cluster/node.sh head     the same, and other machines may join
#   NODE_IP=10.0.0.2 cluster/node.sh join 10.0.0.1
#
# Every Ray port needs the token. MLflow has no login, so it stays on loopback, where the head's jobs reach it.
# docs/clusters.md lists the variables.
set -euo pipefail

fail() { echo "node.sh: $*" >&2; exit 2; }
[[ ($# -eq 1 && $1 == head) || ($# -eq 2 && $1 == join) ]] || fail "usage: node.sh head | node.sh join HEAD_IP"
command -v ray >/dev/null || fail "'ray' is not on PATH: activate the environment that rayjam is installed in"

state=${RAYJAM_STATE:-$HOME/.rayjam}
mkdir -p "$state/home"
state=$(cd "$state" && pwd)
ray_port=${RAY_PORT:-6379}
pages_host=${PAGES_HOST:-127.0.0.1}
export RAYJAM_STORAGE=${RAYJAM_STORAGE:-$state/runs}

export RAY_AUTH_MODE=token
if [[ -z ${RAY_AUTH_TOKEN:-} ]]; then
    export RAY_AUTH_TOKEN_PATH=${RAY_AUTH_TOKEN_PATH:-$HOME/.ray/auth_token}
    if [[ ! -s $RAY_AUTH_TOKEN_PATH ]]; then
        [[ $1 == head ]] || fail "copy the head's token to $RAY_AUTH_TOKEN_PATH first"
        (
            umask 077
            mkdir -p "$(dirname "$RAY_AUTH_TOKEN_PATH")"
            python -c 'import secrets; print(secrets.token_hex(32), end="")' >"$RAY_AUTH_TOKEN_PATH"
        )
    fi
fi

# Ray asks cloud metadata addresses unless HOME holds this file. What jobs keep in the real HOME stays there.
echo '{}' >"$state/home/ray_bootstrap_config.yaml"
export XDG_CACHE_HOME=${XDG_CACHE_HOME:-$HOME/.cache}
export HF_HOME=${HF_HOME:-$XDG_CACHE_HOME/huggingface} RAYJAM_CACHE=${RAYJAM_CACHE:-$XDG_CACHE_HOME/rayjam}
export AWS_CONFIG_FILE=${AWS_CONFIG_FILE:-$HOME/.aws/config}
export AWS_SHARED_CREDENTIALS_FILE=${AWS_SHARED_CREDENTIALS_FILE:-$HOME/.aws/credentials}
export PYTHONUSERBASE=${PYTHONUSERBASE:-$HOME/.local}
export HOME=$state/home
# Even with statistics off, `ray start` reports that they are off, unless this is no URL.
export RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=nowhere MLFLOW_DISABLE_TELEMETRY=true
export RAY_enable_worker_prestart=0

# Port 0 is any free port, so several nodes can share a machine.
options=(--block --min-worker-port=0 --max-worker-port=0 --dashboard-agent-listen-port=0)
[[ -z ${CPUS:-} ]] || options+=("--num-cpus=$CPUS")
if [[ -n ${NODE_IP:-} ]]; then
    export RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=1
    options+=("--node-ip-address=$NODE_IP")
else
    [[ $1 == head ]] || fail "set NODE_IP to this machine's address on the cluster's network"
    export RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0 # despite its name: the node's address is 127.0.0.1
fi

children=()
trap 'kill "${children[@]}" 2>/dev/null || true; wait' EXIT
trap 'exit 0' INT TERM

if [[ $1 == join ]]; then
    # With the head's folder, two nodes on one machine would replace each other's copy of a job's files.
    options+=("--address=$2:$ray_port" "--temp-dir=${RAY_TMPDIR:-/tmp}/ray-$$")
else
    options+=(--head "--port=$ray_port" --disable-usage-stats)
    options+=("--include-dashboard=${DASHBOARD:-true}" "--dashboard-host=$pages_host")
    options+=("--dashboard-port=${DASHBOARD_PORT:-8265}")
    if [[ -z ${MLFLOW_TRACKING_URI:-} ]]; then
        MLFLOW_SERVER_ENABLE_JOB_EXECUTION=false MLFLOW_ENABLE_AI_GATEWAY=false MLFLOW_MODEL_CATALOG_URI='' \
            mlflow server --workers 1 --host "$pages_host" --port "${MLFLOW_PORT:-5000}" \
            --uvicorn-opts '--log-level warning' \
            --backend-store-uri "sqlite:///$state/mlflow.db" --artifacts-destination "$state/artifacts" &
        children+=($!)
        export MLFLOW_TRACKING_URI=http://127.0.0.1:${MLFLOW_PORT:-5000}
    fi
fi
# This is `ray start` without the Ray Client server, which has no switch. Nothing here uses its port, and on a
# busy machine it can time out and take the node down.
python -P -c '
from ray.scripts import scripts
scripts.get_ray_client_dependency_error = ImportError
scripts.main()' start "${options[@]}" &
children+=($!)
wait -n || { echo "node.sh: a server ended with status $?; stopping this node" >&2; exit 1; }

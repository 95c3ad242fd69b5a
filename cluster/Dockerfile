# From the repository's root:  docker build -f cluster/Dockerfile -t rayjam .
FROM python:3.11-slim

# KubeRay's health probes call wget.
RUN apt-get update && apt-get install -y --no-install-recommends wget && rm -rf /var/lib/apt/lists/*

# The CPU build is a tenth of the size. For GPUs, pass --build-arg TORCH_INDEX=https://pypi.org/simple
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
RUN pip install --no-cache-dir --index-url "$TORCH_INDEX" torch

COPY pyproject.toml README.md /src/
COPY rayjam /src/rayjam
RUN pip install --no-cache-dir /src && rm -rf /src
COPY cluster/node.sh /usr/local/bin/rayjam-node

# Ray asks cloud metadata addresses unless HOME holds ray_bootstrap_config.yaml.
RUN useradd --create-home --uid 1000 rayjam \
    && echo '{}' > /home/rayjam/ray_bootstrap_config.yaml \
    && install -d -o rayjam /storage /state
USER 1000
WORKDIR /home/rayjam
ENV RAYJAM_STORAGE=/storage/runs RAYJAM_CACHE=/storage/cache HF_HOME=/storage/huggingface RAYJAM_STATE=/state \
    RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=nowhere \
    MLFLOW_DISABLE_TELEMETRY=true
CMD ["rayjam", "--help"]

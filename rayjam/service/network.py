"""What every client of a server shares: how long it waits, and keeping secrets out of its messages."""

import os
import re

CONNECT_SECONDS = 10
TOKEN_ADVICE = "Put the cluster's token in RAY_AUTH_TOKEN, or the path of its file in RAY_AUTH_TOKEN_PATH"

_SECRET_VARIABLES = (
    "RAY_AUTH_TOKEN",
    "MLFLOW_TRACKING_TOKEN",
    "MLFLOW_TRACKING_PASSWORD",
    "AWS_SECRET_ACCESS_KEY",
)
_SHORTEST_SECRET = 8  # hiding a shorter one would garble ordinary words


def redact(text: str) -> str:
    """Hide the user and password of every URI in the text, and the secrets in the environment."""
    for name in _SECRET_VARIABLES:
        if len(secret := os.environ.get(name, "")) >= _SHORTEST_SECRET:
            text = text.replace(secret, "***")
    return re.sub(r"(?<=://)[^/\s]+@", "***@", text)

"""A policy on disk: JSON and safetensors, so that loading never unpickles."""

import hashlib
import json
from pathlib import Path

from safetensors import SafetensorError
from safetensors.numpy import load, save

from rayjam.config import Overrides, suggestion, validate
from rayjam.config.loading import config_type
from rayjam.errors import InputError
from rayjam.meta import Pool
from rayjam.meta.weights import prefixed, to_arrays, to_tensors, under
from rayjam.policy.policy import Policy
from rayjam.policy.registry import baseline_presets, shipped_policies

FORMAT_VERSION = 1
DESCRIPTION, WEIGHTS = "policy.json", "weights.safetensors"


def save_policy(policy: Policy, folder: Path) -> None:
    """The description is written last and holds the weights' checksum, so half a policy never loads."""
    arrays = prefixed(policy.pool.index(), "pool")
    for slot, weights in enumerate(policy.pool.slots):
        arrays |= prefixed(
            to_arrays({name: part.contiguous() for name, part in weights.items()}), f"slot{slot}"
        )
    content = save(arrays)
    description = {
        "format_version": FORMAT_VERSION,
        "slots": len(policy.pool.slots),
        "weights_sha256": hashlib.sha256(content).hexdigest(),
        "adapted_to": policy.adapted_to,
        # Where a run was tracked and stored is no part of a policy, and a URI may hold a password.
        "config": policy.config.model_dump(mode="json", exclude=policy.config.service_keys()),
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / WEIGHTS).write_bytes(content)
    (folder / DESCRIPTION).write_text(json.dumps(description, indent=2) + "\n", encoding="utf-8")


def load_policy(source: str | Path, overrides: Overrides = ()) -> Policy:
    """Load a run folder, a policy folder, or a policy that ships with the package."""
    folder = find_policy(source)
    try:
        description = json.loads((folder / DESCRIPTION).read_bytes())
        if description["format_version"] != FORMAT_VERSION:
            raise InputError(
                f"{folder / DESCRIPTION} has format version {description['format_version']!r}, "
                f"and this rayjam reads version {FORMAT_VERSION}; upgrade rayjam"
            )
        content = (folder / WEIGHTS).read_bytes()
        if hashlib.sha256(content).hexdigest() != description["weights_sha256"]:
            raise InputError(f"{folder / WEIGHTS} is damaged: its checksum is not the one in {DESCRIPTION}")
        arrays, settings = load(content), description["config"]
        config = validate(config_type(settings["problem"]), settings, str(folder / DESCRIPTION))
        slots = [to_tensors(under(arrays, f"slot{slot}")) for slot in range(description["slots"])]
        policy = Policy(config, Pool(config.meta, slots, **under(arrays, "pool")), description["adapted_to"])
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"cannot read {error.filename}: {error.strerror}") from None
    except (ValueError, KeyError, TypeError, SafetensorError) as error:
        raise InputError(f"{folder / DESCRIPTION} is damaged: {error!r}") from None
    return policy.with_overrides(overrides)


def find_policy(source: str | Path) -> Path:
    """The folder that holds the policy's files."""
    path, shipped = Path(source).expanduser(), shipped_policies()
    for folder in (path / "policy", path):
        if (folder / DESCRIPTION).exists():
            return folder
    if str(source) in shipped:
        return shipped[str(source)]
    if path.exists():
        raise InputError(f"{path} holds no policy ({DESCRIPTION}); an unfinished run needs `rayjam resume`")
    names = [*shipped, *baseline_presets()]
    raise InputError(f"'{source}' is no run folder, policy or baseline{suggestion(str(source), names)}")

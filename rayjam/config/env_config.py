"""An environment's own settings, in which any value may be a domain."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rayjam.config.settings import validate
from rayjam.config.space import Domain
from rayjam.errors import InputError

Place = tuple[str | int, ...]
"""The keys and list positions that lead to a value."""
UNSUPPORTED = ("quniform", "qloguniform", "randn", "qrandn", "qrandint", "lograndint", "qlograndint")


def is_domain(value: Any) -> bool:
    return isinstance(value, Mapping) and len(value) == 1 and next(iter(value)) in Domain.model_fields


def domains_in(value: Any, place: Place = ()) -> dict[Place, Domain]:
    """Every domain inside a value."""
    if place and is_domain(value):
        return {place: validate(Domain, value, dotted(place))}
    if place and isinstance(value, Mapping) and len(value) == 1:
        ((kind, bounds),) = value.items()
        is_misspelt = isinstance(bounds, list) and sorted(kind) in map(sorted, Domain.model_fields)
        if kind in UNSUPPORTED or is_misspelt:
            raise InputError(
                f"{dotted(place)}: a domain is one of {', '.join(Domain.model_fields)}, not {kind}"
            )
    inside = (
        value.items() if isinstance(value, Mapping) else enumerate(value) if isinstance(value, list) else ()
    )
    return {
        found: domain for key, part in inside for found, domain in domains_in(part, (*place, key)).items()
    }


def with_values(value: Any, drawn: Mapping[str, Any], place: Place = ()) -> Any:
    """A copy in which each domain is replaced by the value that `drawn` has under its dotted place."""
    if place and is_domain(value):
        return drawn[dotted(place)]
    if isinstance(value, Mapping):
        return {key: with_values(part, drawn, (*place, key)) for key, part in value.items()}
    if isinstance(value, list):
        return [with_values(part, drawn, (*place, index)) for index, part in enumerate(value)]
    return value


def dotted(place: Place) -> str:
    return ".".join(map(str, place))


def merge_env_config(old: Any, key: str, new: Any) -> Any:
    """Lay `new` over the part of `old` at a dotted key, which may be empty.

    Mappings merge, but a domain is one value. Dots in the environment's own keys stay as they are.
    """
    old = dict(old) if isinstance(old, Mapping) and not is_domain(old) else {}
    if key:
        head, _, rest = key.partition(".")
        if key in old or not isinstance(old.get(head, {}), Mapping):
            head, rest = key, ""
        return old | {head: merge_env_config(old.get(head), rest, new)}
    if not isinstance(new, Mapping) or not new or is_domain(new):
        return new
    return old | {name: merge_env_config(old.get(name), "", part) for name, part in new.items()}


def as_plain_data(value: Any) -> Any:
    """Tune's domain objects, tuples, paths and NumPy's values, as what a config file would hold."""
    if isinstance(value, Mapping):
        if odd := [key for key in value if not isinstance(key, str)]:
            raise ValueError(f"it is saved as JSON, so a key must be text, not {odd[0]!r}; use a list")
        if set(value) == {"grid_search"}:
            return {"grid": as_plain_data(list(value["grid_search"]))}
        return {key: as_plain_data(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [as_plain_data(part) for part in value]
    if type(value).__module__.startswith("ray.tune"):
        return _from_tune(value)
    if isinstance(value, Path):
        return str(value)
    return value.tolist() if type(value).__module__ == "numpy" else value


def _from_tune(domain: Any) -> dict[str, Any]:
    if hasattr(domain, "categories"):
        return {"choice": as_plain_data(domain.categories)}
    kinds = {
        ("Float", "Uniform"): "uniform",
        ("Float", "LogUniform"): "loguniform",
        ("Integer", "Uniform"): "randint",
    }
    kind = kinds.get((type(domain).__name__, str(domain.get_sampler())))
    if kind is None:
        raise ValueError("of Tune's domains, use choice, grid_search, uniform, loguniform or randint")
    return {kind: [domain.lower, domain.upper]}

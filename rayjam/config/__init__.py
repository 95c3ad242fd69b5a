"""Settings, presets and task spaces as plain data."""

from rayjam.config.loading import (
    DEFAULT_PRESET,
    Overrides,
    dump_config,
    load_config,
    override,
    parse_overrides,
    presets,
)
from rayjam.config.run import AdaptSettings, MetaSettings, PPOSettings, RunConfig
from rayjam.config.settings import Settings, dotted_keys, import_object, suggestion, validate
from rayjam.config.space import Domain, Space
from rayjam.config.yaml_files import dump_yaml, parse_yaml, read_yaml

__all__ = [
    "DEFAULT_PRESET",
    "AdaptSettings",
    "Domain",
    "MetaSettings",
    "Overrides",
    "PPOSettings",
    "RunConfig",
    "Settings",
    "Space",
    "dotted_keys",
    "dump_config",
    "dump_yaml",
    "import_object",
    "load_config",
    "override",
    "parse_overrides",
    "parse_yaml",
    "presets",
    "read_yaml",
    "suggestion",
    "validate",
]

"""The two ways a command fails."""


class InputError(ValueError):
    """Bad input. The message names the key or file; commands exit with status 2."""


class NoEffectError(InputError):
    """A setting that nothing would read."""


class RunError(RuntimeError):
    """A run that started and failed. Commands exit with status 1."""

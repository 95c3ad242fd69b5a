"""A real package, or the `tests` that mobile-env installs would hide this one from Ray's workers."""

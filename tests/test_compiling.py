"""Numba's cache, on a copy of the package."""

import os
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import pytest

import rayjam
from rayjam.caches import cache_folder

# `power_of_pairs` is in another file than the `path_gain` that is compiled into it.
HEARD = """
import numpy as np
from rayjam.jamming.world.sensing import power_of_pairs
tx, ones = np.arange(6, dtype="f4").reshape(3, 1, 2), np.ones((1, 2), "f4")
heard = power_of_pairs(tx, np.zeros((1, 2), int), ones, ones, ones[0, :1], 2, np.ones(9, "f4"))
print(round(float(heard[0, 0, 0]) * 3, 3), len(power_of_pairs.stats.cache_hits))
"""


@pytest.fixture
def install(tmp_path):
    ignored = shutil.ignore_patterns("__pycache__", "shipped")
    return Path(shutil.copytree(Path(rayjam.__file__).parent, tmp_path / "site/rayjam", ignore=ignored))


def heard(install, **variables):
    kept = {name: value for name, value in os.environ.items() if "CACHE" not in name}
    return subprocess.check_output(
        [sys.executable, "-c", HEARD], cwd=install.parent, env=kept | variables, text=True
    ).split()


def test_an_edit_reaches_cached_callers_in_other_files(install):
    assert [heard(install), heard(install)] == [["1.0", "0"], ["1.0", "1"]]
    source = install / "jamming/world/channel.py"
    source.write_text(
        source.read_text().replace("return law.gain_at_1m *", "return F32(2) * law.gain_at_1m *")
    )
    assert heard(install) == ["2.0", "0"]


def test_a_read_only_install_with_no_home_compiles_once_into_a_temporary_folder(install, tmp_path):
    for package in install.rglob("__init__.py"):  # a file in the way stops root too
        (package.parent / "__pycache__").touch()
    variables = {"HOME": "/dev/null", "TMPDIR": str(tmp_path)}
    assert [heard(install, **variables), heard(install, **variables)] == [["1.0", "0"], ["1.0", "1"]]


def test_a_temporary_folder_that_others_can_write_to_is_not_used(tmp_path, monkeypatch):
    monkeypatch.setenv("RAYJAM_CACHE", "/dev/null/cache")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    private = cache_folder("kernels").parent
    assert private.parent == tmp_path
    private.chmod(stat.S_IRWXU | stat.S_IRWXO)
    assert cache_folder("kernels") is None

import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rayjam.config import dump_config, load_config, override, parse_overrides, presets
from rayjam.errors import InputError


@pytest.mark.parametrize("name", presets())
def test_a_preset_survives_a_round_trip(name, tmp_path):
    config = load_config(name)
    (tmp_path / "config.yaml").write_text(dump_config(config), encoding="utf-8")
    assert load_config(tmp_path / "config.yaml") == config


@settings(derandomize=True, max_examples=30, deadline=None)
@given(
    name=st.text(st.characters(exclude_categories=["Cs"]), min_size=1, max_size=30),
    lr=st.floats(1e-12, 1e3),
    pairs=st.integers(1, 500),
    threshold=st.floats(-30, 100),
)
def test_any_values_survive_a_round_trip(tmp_path_factory, name, lr, pairs, threshold):
    changes = {
        "name": name,
        "meta.outer_lr": lr,
        "scenario.pairs": pairs,
        "scenario.sinr_threshold_db": threshold,
    }
    config, path = load_config("mmfq", changes), tmp_path_factory.mktemp("config") / "config.yaml"
    path.write_text(dump_config(config), encoding="utf-8")
    assert load_config(path) == config


def test_a_scenario_is_chosen_before_its_keys_are_set():
    scenario = load_config("mmfq", ["scenario.pairs=7", "scenario=reuse"]).scenario
    assert (scenario.name, scenario.pairs, scenario.sinr_threshold_db) == ("reuse", 7, 30)


def test_choosing_a_scenario_replaces_the_whole_of_the_last():
    assert override(load_config("mmfq", ["scenario=contested"]), ["scenario=paper"]) == load_config("mmfq")


def test_mappings_merge_but_a_mix_is_replaced():
    config = load_config("mmfq-shared", ["meta={}", "mix={}"])
    assert (config.meta, config.mix) == (load_config("mmfq-shared").meta, {})


def test_a_file_as_windows_saves_it_reads_like_a_clean_one(tmp_path):
    folder = tmp_path / "mes scénarios"
    folder.mkdir()
    (folder / "côte.yaml").write_bytes(b"\xef\xbb\xbfextends: reuse\r\n\r\npairs: 12\r\n")
    (folder / "run.yaml").write_bytes(
        "\ufeffextends: mmfq\r\nscenario: côte.yaml\r\nmeta.outer_lr: 1e-3\r\n".encode()
    )
    config = load_config(folder / "run.yaml")
    assert (config.scenario.pairs, config.scenario.sinr_threshold_db, config.meta.outer_lr) == (12, 30, 0.001)


def test_override_values_are_typed_and_text_stays_text():
    words = ["a=1e-3", "b=[1, 2]", "c=null", "d=my #1: photos", "e=no", "f=2027-01-02", "g=-4", "h=a.b:C"]
    assert list(parse_overrides(words).values()) == [
        0.001,
        [1, 2],
        None,
        "my #1: photos",
        "no",
        "2027-01-02",
        -4,
        "a.b:C",
    ]


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("scenario.pair=5", "did you mean 'scenario.pairs'"),
        ("itrations=5", "did you mean 'iterations'"),
        ("pairs=5", "did you mean 'scenario.pairs'"),
        ("scenario=resue", "did you mean 'reuse'"),
        ("scenario.pairs=0", "scenario.pairs: should be greater"),
        ("scenario.pairs=1000000", "scenario.pairs: should be less than or equal to 50000"),
        ("scenario.pairs=true", "scenario.pairs: true is not allowed"),
        ("meta.outer_lr=.nan", "meta.outer_lr"),
        ("meta.method=mamml", "meta.method"),
        ("scenario.jammer.behaviour=swep", "did you mean 'sweep'"),
        ("scenario.jammer.cells=[1]", "a cell for each of the 2 jammers"),
        ("scenario.jammer.matrix=[[1]]", "80 by 80"),
        ("mix={pairs: {choice: [5]}}", "per-pair networks cannot follow"),
        ("seed", "key=value"),
        ("problem=nowhere.at_all:Problem", "cannot import"),
    ],
)
def test_a_bad_override_is_named(word, message):
    with pytest.raises(InputError, match=message):
        load_config("mmfq", [word])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"extends: mmfq\nseed: 1\nseed: 2\n", 'line 3: found duplicate key "seed"'),
        (b"extends: mmfq\nmeta: {method: joint}\nmeta.method: maml\n", "duplicate key 'meta.method'"),
        (b"extends: mmfq\nmeta: [\n", "bad.yaml, line"),
        (b"name: caf\xe9\n", "not readable as UTF-8"),
        (b"", "must hold 'key: value' lines"),
        (b"extends: bad.yaml\n", "circle"),
        (b"a: &a [*a]\n", "limit"),
        (b"seed: !!python/object/apply:os.getpid []\n", "line 1"),
    ],
)
def test_a_bad_file_is_named(tmp_path, content, message):
    (tmp_path / "bad.yaml").write_bytes(content)
    with pytest.raises(InputError, match=message):
        load_config(tmp_path / "bad.yaml")


def test_loading_imports_nothing_heavy():
    code = (
        "import sys, rayjam.config as c; c.load_config(); print({'torch', 'numpy', 'ray'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"

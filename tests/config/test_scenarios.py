import json
import math
import re
from pathlib import Path

import pytest

from rayjam.config import dotted_keys, dump_config, load_config, override, parse_yaml
from rayjam.config.derived import DERIVATIONS, GROUP_DERIVATIONS, lookup
from rayjam.config.jamming import load_scenario, vary
from rayjam.config.scenario import Scenario
from rayjam.config.sweep import load_sweep
from rayjam.errors import InputError


def scenario_of(words):
    return load_config(
        "mmfq", [word if word.startswith("scenario=") else f"scenario.{word}" for word in words.split()]
    ).scenario


@pytest.mark.parametrize("name", ["paper", "reuse", "contested", "swarm"])
def test_the_named_scenarios_keep_the_papers_constants(name):
    scenario = load_scenario(name)
    assert (scenario.radio.noise_dbm, scenario.radio.loss_at_1km_db, scenario.transmit_s) == (
        -114,
        103.8,
        0.98,
    )
    assert (scenario.jammer.reaction_s, scenario.jammer.test_steps) == (0.2, [8, -12])


@pytest.mark.parametrize(
    ("words", "key", "value"),
    [
        ("radio.bandwidth_hz=5e6", "radio.noise_dbm", -107.01),
        ("radio.bandwidth_hz=20e6", "radio.noise_dbm", -100.99),
        ('radio.bandwidth_hz="20e6"', "radio.noise_dbm", -100.99),
        ("channels=16.0 jammer.behaviour=sweep", "jammer.test_steps", [1, -1]),
        ("radio.noise_dbm=null", "radio.noise_dbm", -112.24),
        ("radio.bandwidth_hz=20e6 radio.noise_dbm=-114", "radio.noise_dbm", -114),
        ("radio.carrier_hz=4.8e9", "radio.loss_at_1km_db", 103.8 + 6.02),
        ("slot_s=0.0118", "transmit_s", 0.0098),
        ("slot_s=0.0118", "jammer.reaction_s", 0.002),
        ("slot_s=0.0118", "jammer.dwell_s", 0.0228),
        ("slot_s=0.59", "mobility.speed_memory", math.sqrt(0.8)),
        ("slot_s=0.59", "mobility.heading_memory", math.sqrt(0.8)),
        ("transmit_s=0.49", "jammer.reaction_s", 0.1),
        ("scenario=field slot_s=0.005", "radio.switch_cost", 0.04),
        ("radio.power_levels_dbm=[0,10]", "radio.power_dbm", 10),
        ("radio.ground_loss=urban", "jammer.ceiling_m", 0),
        ("jammer.ceiling_m=0", "jammer.grid", [10, 5, 1]),
    ],
)
def test_what_was_not_set_follows_what_was(words, key, value):
    assert lookup(scenario_of(words).model_dump(mode="json"), key) == pytest.approx(value, rel=1e-4)


def test_a_key_that_was_set_stays_through_later_changes_and_a_save(tmp_path):
    (tmp_path / "mine.yaml").write_text(
        "radio: {noise_dbm: -114}\njammer: {dwell_s: 2.28}\nrules: {stay_failures: 16}"
    )
    (tmp_path / "saved.yaml").write_text(
        dump_config(load_config("mmfq", {"scenario": str(tmp_path / "mine.yaml")}))
    )
    scenario = override(
        load_config(tmp_path / "saved.yaml"), ["scenario.radio.bandwidth_hz=5e6", "scenario.slot_s=0.118"]
    ).scenario
    assert (scenario.radio.noise_dbm, scenario.jammer.dwell_s, scenario.rules.stay_failures) == (
        -114,
        2.28,
        16,
    )
    assert (scenario.transmit_s, scenario.rules.listen_hold) == (0.098, None)


def test_groups_start_from_the_default_jammer_at_the_scenarios_pace():
    scenario = load_scenario(
        slot_s=0.118, jammer=[{"behaviour": "sweep", "count": 2}, {"dwell_s": 1, "width": 3}]
    )
    assert [(group.dwell_s, group.width, count) for group, count in scenario.groups] == [
        (0.228, 1, 2),
        (1, 3, 1),
    ]
    assert scenario.jammers == 3


@pytest.mark.parametrize(
    ("words", "powers", "counts"),
    [
        ("jammer.power_dbm=5", [5, 5], [1, 1]),
        ("jammer.1.power_dbm=5 jammer.power_dbm=7", [7, 5], [1, 1]),
        ("jammers=0", [30, 30], [0, 0]),
        ("jammers=5", [30, 30], [3, 2]),
        ("jammer.1.count=4", [30, 30], [1, 4]),
    ],
)
def test_an_override_reaches_one_group_or_all(words, powers, counts):
    scenario = scenario_of(f"scenario=field {words}")
    assert [(group.power_dbm, count) for group, count in scenario.groups] == list(
        zip(powers, counts, strict=True)
    )
    assert scenario.jammers == sum(counts)


@pytest.mark.parametrize("name", ["paper", "field"])
def test_on_any_band_every_sweep_moves_and_no_test_step_was_trained_on(name):
    for channels in range(3, 130):
        group = load_scenario(name, channels=channels).groups[0][0]
        seen, unseen = ({step % channels for step in steps} for steps in (group.steps, group.test_steps))
        assert seen and unseen and not seen & unseen and 0 not in seen | unseen, channels


def test_the_shared_mix_never_trains_on_a_users_test_step():
    config = load_config("mmfq-shared", {"scenario.jammer": {"behaviour": "sweep", "test_steps": [4]}})
    for world in config.mix["world"].choice:
        varied = vary(config.scenario, {"world": world})
        assert 4 % varied.channels not in {step % varied.channels for step in varied.jammer.steps}


def test_a_known_sweep_may_serve_every_split():
    assert scenario_of("jammer.behaviour=sweep jammer.steps=[1] jammer.test_steps=[1]").jammer.test_steps == [
        1
    ]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("radio.rician_k_db=3", "no effect: it needs scenario.radio.fading=rician"),
        ("radio.fading=none radio.fading_correlation=0.5", "fading_correlation would have no effect"),
        ("scenario=field radio.loss_exponent=3", "path_loss=log-distance"),
        ("radio.carrier_hz=5e9 radio.loss_at_1km_db=110", "carrier_hz would have no effect"),
        ("radio.shadowing_distance_m=5", "needs scenario.radio.shadowing_db"),
        ("radio.power_dbm=5 radio.power_levels_dbm=[0,10]", "set only the levels"),
        ("jammer.reaction_s=0.1", "behaviour=reactive"),
        ("jammer.delay_slots=2", "behaviour=follower"),
        ("scenario=field jammer.1.steps=[1]", "behaviour=sweep"),
        ("spectrum.slots_per_sweep=2", "needs scenario.spectrum.file"),
        ("flights.placement=as-flown", "needs scenario.flights.files"),
        ("flights.files=[a.gpx] altitude_m=50", "altitude_m would have no effect"),
        ("flights.files=[a.gpx] mobility.mean_speed_m_s=3", "mean_speed_m_s would have no effect"),
        ("rules.power_margin_db=3", "several scenario.radio.power_levels_dbm"),
        ("jammer.silent_s=[[9000,9001]]", "after the episode's 2360 s"),
        ("channels=16 jammer.behaviour=sweep jammer.steps=[16]", "never moves on 16 channels"),
        ("channels=16 jammer.behaviour=sweep jammer.steps=[4] jammer.test_steps=[-12]", "the same sweep"),
        ("jammer.ceiling_m=0 jammer.grid=[4,4,2]", "give it one layer"),
        ("scenario=field jammers=3 jammer.count=1", "counts sum to 2"),
        ("scenario=field jammer.2.width=1", "N from 0 to 1"),
        ("scenario=field jammer.0.widht=1", "did you mean 'scenario.jammer.width'"),
        ("scenario=field altitude_m=[5,50]", "rma-av holds for an altitude_m from 10 to 300"),
        ("radio.leakage_db=[-30]", "leakage_db.0: should be greater"),
        ("jammer.behaviour=reactive jammer.reaction_s=1", "is a `follower`"),
        ("flights.files=[a.gpx] flights.start_s=5", "placement=as-flown"),
        ("scenario=field format_version=2", "rayjam's own record"),
        (
            "scenario=field jammer.behaviour=sweep jammer.0.steps=[3] jammer.1.test_steps=[3]",
            "the same sweep",
        ),
        ("slot_s=fast", "scenario.slot_s: should be a valid number"),
        ("jammer=3", "should hold 'key: value' settings"),
    ],
)
def test_a_setting_that_cannot_do_its_job_is_refused(words, message):
    with pytest.raises(InputError, match=re.escape(message)):
        scenario_of(words)


def test_a_later_layer_may_switch_on_or_off_what_a_file_has_set_up(tmp_path):
    (tmp_path / "on.yaml").write_text("radio: {fading: rician, rician_k_db: 3}")
    (tmp_path / "off.yaml").write_text("radio: {rician_k_db: 3}")
    assert load_scenario(tmp_path / "on.yaml", radio={"fading": "none"}).radio.fading == "none"
    assert load_scenario(tmp_path / "off.yaml", radio={"fading": "rician"}).radio.rician_k_db == 3


def test_recordings_are_found_beside_the_file_that_names_them(tmp_path):
    (tmp_path / "mine.yaml").write_text("spectrum: {file: a.csv}\nflights: {files: [logs/b.gpx]}")
    scenario = load_scenario(tmp_path / "mine.yaml")
    assert (scenario.spectrum.file, scenario.flights.files) == (
        str(tmp_path / "a.csv"),
        [str(tmp_path / "logs/b.gpx")],
    )


def test_the_rules_keep_their_settings_only_in_the_world_that_they_were_tuned_for(tmp_path):
    assert scenario_of("slots=50").rules.listen_free_db == 14
    assert scenario_of("sinr_threshold_db=15").rules.listen_free_db is None
    assert load_scenario("swarm").rules.listen_free_db is None


def edited(tmp_path, words, *replacements):
    text = dump_config(load_config("mmfq", words))
    for old, new in replacements:
        assert old in text
        text = text.replace(old, new, 1)
    (tmp_path / "edited.yaml").write_text(text)
    return load_config(tmp_path / "edited.yaml").scenario


def test_an_edit_to_a_saved_config_counts_like_any_other_setting(tmp_path):
    changes = [
        ("1500000.0", "20e6"),
        ("channels: 80", "channels: 16"),
        ("listen_hold: 1000", "listen_hold: 7"),
    ]
    assert edited(tmp_path, [], *changes) == scenario_of(
        "radio.bandwidth_hz=20e6 channels=16 rules.listen_hold=7"
    )
    changes = [("slot_s: 0.01", "slot_s: 0.02"), ("dwell_s: 0.007", "dwell_s: 0.004")]
    assert edited(tmp_path, ["scenario=field"], *changes) == scenario_of(
        "scenario=field slot_s=0.02 jammer.1.dwell_s=0.004"
    )
    with pytest.raises(InputError, match="rician_k_db would have no effect"):
        edited(tmp_path, [], ("rician_k_db: 10.0", "rician_k_db: 3"))
    with pytest.raises(InputError, match="as_saved is damaged"):
        edited(tmp_path, [], ("as_saved: ", "as_saved: x"))


def test_no_group_is_tested_on_a_sweep_that_another_trains_on():
    groups = [group for group, _ in scenario_of("scenario=field jammer.behaviour=sweep").groups]
    assert not {step % 16 for one in groups for step in one.steps} & {
        step % 16 for one in groups for step in one.test_steps
    }


def test_a_mix_may_not_train_on_a_test_step():
    config = load_config(
        None, {"scenario": "contested", "mix": {"world": {"choice": [{"jammer": {"steps": [88]}}]}}}
    )
    with pytest.raises(InputError, match="mix trains on a sweep of 8"):
        config.check_mix()
    load_config(None, ["scenario=contested"]).check_mix()


def test_a_sweep_may_vary_a_key_that_has_an_effect_at_some_of_its_points():
    space = {"scenario.radio.rician_k_db": {"grid": [3, 6]}}
    with pytest.raises(InputError, match="no effect"):
        load_sweep({"config": "mmfq", "space": space})
    space["scenario.radio.fading"] = {"grid": ["rayleigh", "rician"]}
    assert len(load_sweep({"config": "mmfq", "space": space}).extremes()) == 2


def test_the_docs_list_every_key_with_a_unit_and_its_default():
    page = (Path(__file__).parents[2] / "docs/scenarios.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| `([\w.]+)` \| ([^|]+) \| `([^|]+)`( \*)? \| [^|]+ \|$", page, re.MULTILINE)
    keys, paper = dotted_keys(Scenario), load_scenario().model_dump(mode="json")
    leaves = {key for key in keys if not any(other.startswith(f"{key}.") for other in keys)}
    assert sorted(key for key, *_ in rows) == sorted(leaves)
    for key, unit, default, star in rows:
        assert parse_yaml(default, key) == lookup(paper, key), json.dumps([key, lookup(paper, key)])
        assert bool(star) == (key in DERIVATIONS | GROUP_DERIVATIONS), key
        suffix = re.search(r"_(m_s|s|m|hz|dbm|dbi|db|rad)$", key)
        assert not suffix or unit.lower().replace("/", "_").startswith(suffix[1]), key

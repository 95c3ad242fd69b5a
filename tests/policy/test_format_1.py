"""What the first release saved and scored. The fixtures are its own output."""

import json
from pathlib import Path

import pytest

from rayjam.config import dump_config, load_config, override
from rayjam.errors import InputError
from rayjam.policy import evaluate, load_policy

SAVED = Path(__file__).parent / "saved"
RUN = SAVED / "format-1-run"


@pytest.mark.parametrize(
    ("subject", "words", "score"), json.loads((SAVED / "format-1-scores.json").read_text())
)
def test_policies_and_rules_score_what_they_scored(subject, words, score):
    # Another CPU rounds otherwise, and a policy's episode then takes another course.
    tolerance = 0.01 if "/" in subject or subject in ("central", "quietest", "listen") else 0.002
    assert evaluate(subject, words.split())["success_rate"] == pytest.approx(score, abs=tolerance)


def test_a_run_scores_as_in_its_summary_beside_the_settings_that_it_was_given():
    summary, report = json.loads((RUN / "summary.json").read_text()), evaluate(RUN)
    assert report["success_rate"] == pytest.approx(summary["success_rate"], abs=0.01)
    for name, scores in summary["baselines"].items():
        assert report["baselines"][name]["success_rate"] == pytest.approx(scores["success_rate"], abs=0.01)


def test_a_config_keeps_values_that_would_now_be_derived_or_refused(tmp_path):
    config = load_config(RUN / "config.yaml")
    scenario, radio = config.scenario, config.scenario.radio
    assert scenario == load_policy(RUN).config.scenario
    assert (radio.bandwidth_hz, radio.noise_dbm, radio.carrier_hz, radio.loss_at_1km_db) == (
        5e6,
        -114,
        5.8e9,
        103.8,
    )
    assert (scenario.slot_s, scenario.jammer.reaction_s, scenario.jammer.dwell_s) == (0.01, 0.2, 2.28)
    assert (radio.fading, radio.rician_k_db) == ("rayleigh", 3)
    (tmp_path / "again.yaml").write_text(dump_config(config))
    assert load_config(tmp_path / "again.yaml") == config


def test_only_the_rules_settings_that_were_inherited_from_another_world_are_tuned_again():
    rules = load_policy(RUN).config.scenario.rules
    assert (rules.stay_failures, rules.listen_free_db) == (4, None)
    assert (
        load_policy(SAVED / "format-1-shared").config.scenario.rules
        == load_config(None, ["scenario=contested"]).scenario.rules
    )


def test_sweep_steps_that_stood_still_are_replaced():
    jammer = load_policy(SAVED / "format-1-per-pair").config.scenario.jammer
    assert (jammer.steps, jammer.test_steps) == ([1], [-1, 2])


def test_a_change_to_a_saved_policy_is_followed_by_what_its_user_never_set():
    changes = ["scenario.slot_s=0.02", "scenario.radio.bandwidth_hz=1e7"]
    scenario = override(load_policy(RUN).config, changes).scenario
    assert (scenario.transmit_s, scenario.radio.noise_dbm) == (0.008, -104)


def test_a_later_format_is_named(tmp_path):
    text = dump_config(load_config()).replace("format_version: 2", "format_version: 3")
    (tmp_path / "later.yaml").write_text(text)
    with pytest.raises(InputError, match="format version 3"):
        load_config(tmp_path / "later.yaml")


def test_a_pool_still_tells_a_sweep_from_a_markov_jammer_without_their_distance():
    tasks = evaluate(SAVED / "format-1-pool")["tasks"].values()
    entries = {(task["behaviour"], *task["pool_entries"]) for task in tasks}
    assert {entry for entry in entries if entry[0] != "follower"} == {("sweep", 0), ("markov", 1)}

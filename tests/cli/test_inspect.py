import json
import os
from pathlib import Path

import pytest
from typer.testing import CliRunner

import rayjam
from rayjam.cli import app


def run(*words):
    return CliRunner().invoke(app, list(map(str, words)))


@pytest.fixture
def files(tmp_path, monkeypatch):
    rows = [
        f"2027-01-02, 10:00:{second:02}, {low}000000, {low + 40}000000, 10000000.00, 20, -70, -70, -70, "
        + ("nan" if second == 3 else "-40")
        for second in range(20)
        for low in (2400, 2440)
    ]
    (tmp_path / "sweeps.csv").write_text("\n".join(rows) + "\n")
    (tmp_path / "[b]log.csv").write_text(
        "time (s),x (m),y (m),z (m)\n" + "".join(f"{t},{2 * t},{t},30\n" for t in range(11))
    )
    (tmp_path / "mine.yaml").write_text(
        "extends: field\nslot_s: 0.005\nspectrum: {file: sweeps.csv}\nflights: {files: ['[b]log.csv']}"
    )
    (tmp_path / "run.yaml").write_text("extends: mmfq\nscenario: mine.yaml")
    monkeypatch.chdir(tmp_path)


def test_a_capture_and_a_log_are_told_apart(files):
    capture, log = (
        json.loads(run("inspect", name, "--json").stdout) for name in ("sweeps.csv", "[b]log.csv")
    )
    assert [capture[key] for key in ("kind", "sweeps", "bins", "low_hz", "high_hz", "missing")] == [
        "spectrum",
        20,
        8,
        2.4e9,
        2.48e9,
        2,
    ]
    assert [log[key] for key in ("kind", "seconds", "extent_m")] == ["flight", 10, [20, 10, 0]]
    assert "[b]log.csv" in run("inspect", "[b]log.csv").stdout
    assert rayjam.inspect("sweeps.csv", ["scenario=field"])["slots_per_sweep"] == 100


@pytest.mark.parametrize("source", ["mine.yaml", "run.yaml"])
def test_a_scenario_shows_what_was_derived_and_draws_its_recordings(files, source):
    report = rayjam.inspect(source, draw="pictures")
    assert (report["derived"]["transmit_s"], report["derived"]["jammer.1.reaction_s"]) == (0.0045, 0.0005)
    assert report["link_budget"]["noise_floor_dbm"] == -100.01
    assert len(report["pictures"]) == 4 and all(Path(one).stat().st_size > 5000 for one in report["pictures"])
    lines = [line.split() for line in run("inspect", source).stdout.splitlines()]
    assert ["transmit_s", "0.0045", "derived"] in lines and not any("altitude_m" in line for line in lines)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["feild"], "did you mean 'field'"),
        (["."], "no config.yaml"),
        (["voc-maml"], "has no scenario"),
        (["field", "pairs=3"], "try scenario.pairs"),
        (["sweeps.csv", "scenario.radio.carrier_hz=5.8e9"], "scenario.radio.carrier_hz"),
        (["field", "--draw", "mine.yaml/x"], "cannot use"),
    ],
)
def test_bad_input_is_named(files, words, message):
    done = run("inspect", *words)
    assert done.exit_code == 2 and message in done.stderr


def test_scores_are_printed_by_behaviour_with_each_tasks_jammers():
    lines = run(
        "evaluate", "fixed", "scenario=contested", "scenario.slots=20", "tasks.test=3"
    ).stdout.splitlines()
    assert ["policy", "sweep", "markov", "follower"] in [line.split() for line in lines]
    assert any(line.startswith("test-0") and "8 sweep (step 8)" in line for line in lines)


@pytest.mark.real_data
def test_one_radio_on_the_measured_802_15_4_trace():
    trace = Path(os.environ["RAYJAM_TEST_FIELD"], "spectrum/zigbee-16-channels.csv")
    words = [
        "scenario=field",
        "scenario.pairs=1",
        "scenario.jammers=0",
        "scenario.radio.switch_cost=0",
        "scenario.slots=1040",
    ]
    words += [f"scenario.spectrum.file={trace}", "scenario.spectrum.values=good", "tasks.test=4"]
    good = [[int(cell) for cell in line.split(",")[1:]] for line in trace.read_text().splitlines()[-1040:]]
    shares = [sum(channel) / 1040 for channel in zip(*good, strict=True)]
    assert rayjam.evaluate("best-fixed", words)["success_rate"] == pytest.approx(max(shares), abs=0.002)
    assert rayjam.evaluate("random", words)["success_rate"] == pytest.approx(sum(shares) / 16, abs=0.02)


@pytest.mark.parametrize(
    ("content", "words", "message"),
    [
        (
            "a,b\n" + "-95,-94\n" * 190 + "-128,-128\n" * 10,
            ["scenario.channels=2"],
            "scenario.spectrum.floor_db",
        ),
        (
            "time_s,2405,2410\n" + "".join(f"{t},-95,-94\n" for t in range(20)),
            ["scenario.radio.carrier_hz=5.8e9"],
            "covers 2402.5-2412.5 MHz",
        ),
        (
            "time_s,channel,rssi_dbm\n0.0,11,-93\n0.0,12,-95\n0.1,11,-90\n0.1,12,-94\n",
            [],
            "a row for each reading",
        ),
        (
            "# soapy_power output\n2400000000.0 -110.4\n2401000000.0 -110.5\n2400000000.0 -110.1\n",
            [],
            "a row for each reading",
        ),
        (
            "Time,RSS(dB),GPS,Alt(m)\n10:00:00,-50,47.0 8.0,0\n10:00:01,-51,47.0001 8.0,2\n",
            [],
            "scenario.flights.columns",
        ),
    ],
)
def test_a_table_that_would_be_misread_is_refused(tmp_path, content, words, message):
    (tmp_path / "table.csv").write_text(content)
    done = run("inspect", tmp_path / "table.csv", *words)
    assert done.exit_code == 2 and message in done.stderr, done.output


def test_times_packed_as_hhmmss_are_no_seconds(tmp_path):
    rows = [f"{112950 + t + 40 * (t >= 10)}.00,{t},0,30" for t in range(21)]
    (tmp_path / "log.csv").write_text("\n".join(["time,x,y,z", *rows]))
    assert [rayjam.inspect(tmp_path / "log.csv")[key] for key in ("seconds", "gaps")] == [20, 0]


@pytest.mark.parametrize("word", ["rate_hz=50", "units.height=ft"])
def test_a_key_that_no_log_needs_is_refused(files, word):
    done = run("evaluate", "fixed", "scenario=mine.yaml", f"scenario.flights.{word}")
    assert done.exit_code == 2 and "would have no effect" in done.stderr

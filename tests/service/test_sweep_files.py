import pytest

from rayjam.config import load_config, override, read_yaml
from rayjam.config.sweep import load_sweep
from rayjam.errors import InputError
from rayjam.service.shipping import Parcel
from tests.servers import ROOT

RATES = {"meta.outer_lr": {"loguniform": [1e-3, 1e-2]}}


@pytest.mark.parametrize("file", sorted((ROOT / "tune_configs").glob("*.yaml")), ids=lambda file: file.name)
def test_every_example_loads_and_reads_back(file):
    sweep = load_sweep(file)
    assert sweep.settings.points > 1
    again = load_sweep(sweep.data())
    assert (again.base, again.settings.space) == (sweep.base, sweep.settings.space)


def test_overrides_set_sweep_keys_and_config_keys_and_pin_swept_ones():
    sweep = load_sweep(
        ROOT / "tune_configs/mmfq.yaml", ["samples=3", "iterations=7", "agent.temperature=0.5"]
    )
    assert (sweep.settings.samples, sweep.base.iterations, sweep.base.agent.temperature) == (3, 7, 0.5)
    assert "agent.temperature" not in sweep.settings.space


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"sample": 3}, "did you mean 'samples'"),
        ({"space": {"meta.outer_rl": {"grid": [1]}}}, r"did you mean 'meta\.outer_lr'"),
        ({"space": {"meta.method": {"grid": ["maml", "mamal"]}}}, "mamal"),
        ({"space": {"agent.discount": {"uniform": [0.5, 1.5]}}}, r"agent\.discount"),
        ({"space": {"seed": {"grid": [1, 2]}}}, "set 'seeds'"),
        ({"space": {"task": {"grid": ["test-0"]}}}, "validation tasks"),
        ({"search": "grid"}, "needs a 'grid'"),
        ({"samples": 10_000, "seeds": 2}, "limit of 10,000"),
        ({"scheduler": "pbt", "search": "optuna", "samples": 4}, "pbt needs"),
    ],
)
def test_a_bad_sweep_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        load_sweep({"config": "mmfq", "space": RATES} | changes)


def test_a_file_as_windows_saves_it_reads_the_same(tmp_path):
    clean = ROOT / "tune_configs/mmfq.yaml"
    (tmp_path / "é x.yaml").write_bytes(clean.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    assert load_sweep(tmp_path / "é x.yaml") == load_sweep(clean)


def test_a_job_takes_the_files_that_a_sweep_names_with_what_they_extend(tmp_path, monkeypatch):
    home, job = tmp_path / "home", tmp_path / "job"
    home.mkdir()
    (home / "base.yaml").write_text("extends: reuse\npairs: 9\n")
    (home / "city.yaml").write_text("extends: base.yaml\nchannels: 7\n")
    (home / "sweep.yaml").write_text("config: mmfq\nspace: {scenario: {grid: [paper, city.yaml]}}\n")
    here = load_sweep(home / "sweep.yaml").extremes()
    name = Parcel(job).sweep(load_sweep(home / "sweep.yaml"))
    home.rename(tmp_path / "gone")
    assert load_sweep(job / name).extremes() == here and here[1].scenario.pairs == 9


def test_a_job_never_takes_the_data_set(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "voc").mkdir()
    (tmp_path / "voc/image.jpg").touch()
    parcel = Parcel(tmp_path / "job")
    name = parcel.config(override(load_config("voc-fewshot"), ["data=voc"]))
    assert read_yaml(parcel.folder / name)["data"] == str(tmp_path / "voc")
    assert parcel.word("data=voc") == f"data={tmp_path / 'voc'}"
    assert [file.name for file in parcel.folder.rglob("*")] == [name]


def test_a_job_finds_recordings_where_they_are(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a b.csv", "c.gpx"):
        (tmp_path / name).touch()
    words = ["scenario.spectrum.file=a b.csv", "scenario.flights.files=[c.gpx, a b.csv]"]
    here, sent = load_config("mmfq", words), [Parcel(tmp_path / "job").word(word) for word in words]
    monkeypatch.chdir("/")
    assert load_config("mmfq", sent) == here

import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from support import data
from tare.jobs.catalog import STEPS


def test_help_loads_nothing_heavy():
    done = subprocess.run([sys.executable, "-X", "importtime", "-m", "tare", "--help"], capture_output=True, text=True)
    assert all(name in done.stdout for name in STEPS)
    assert not {"numpy", "pyarrow", "pydantic", "torch", "ray"} & {
        line.split()[-1] for line in done.stderr.splitlines()
    }


@pytest.mark.parametrize("name", [*STEPS, "run"])
def test_each_command_has_help(command, name):
    assert "--out" in command(name, "--help").stdout


def test_fit_then_apply_with_flags(command):
    pd.DataFrame(data.scored()).rename(columns={"reward": "grade"}).to_csv("a.csv", index=False)
    mapped = ["--columns", "reward=grade"]
    done = command(
        "calibrate", "a.csv", *mapped, "--feature", "length", "--gamma", "0.5", "--within-prompt", "--out", "fit"
    )
    assert done.stdout.startswith("This reward model pays")
    fit = json.loads(Path("fit/summary.json").read_text())["fits"]["all"]
    assert (fit["gamma"], fit["within_prompt"]) == (0.5, True)
    command("calibrate", "a.csv", *mapped, "--using", "fit/calibrator.json", "--out", "applied")
    assert pd.read_parquet("applied/rows.parquet").equals(pd.read_parquet("fit/rows.parquet"))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("calibrate gone.csv", ["gone.csv does not exist", "Check the path"]),
        ("calibrate texts.jsonl", ["no 'reward' column", "--columns reward=NAME"]),
        ("calibrate bad.csv", ["line 3", "'n/a'", "Correct it"]),
        ("calibrate bad.csv --method best", ["'method' cannot be 'best'", "'lwr'"]),
        ("calibrate bad.csv --using c.json --gamma 2", ["gamma cannot be set"]),
        ("score texts.jsonl --reward nobody/nothing", ["Unknown model 'nobody/nothing'", "Check the name"]),
        ("score texts.jsonl", ["--reward"]),
        ("run gone.yaml", ["does not exist", "tare init"]),
    ],
)
def test_a_mistake_exits_2_with_one_message(command, monkeypatch, arguments, words):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    data.write_jsonl("texts.jsonl", data.responses())
    Path("bad.csv").write_text("length,reward\n1,2\n3,n/a\n")
    [message] = command(*arguments.split(), "--out", "out", status=2).stderr.splitlines()
    assert all(word in message for word in words)
    assert not Path("out").exists()


def test_nothing_is_overwritten(command):
    data.write_jsonl("a.jsonl", data.scored())
    command("calibrate", "a.jsonl", "--out", "out")
    before = {file: file.read_bytes() for file in Path("out").iterdir()}
    assert "holds this run, finished" in command("calibrate", "a.jsonl", "--out", "out").stderr
    assert "differs: gamma" in command("calibrate", "a.jsonl", "--gamma", "2", "--out", "out", status=2).stderr
    data.write_jsonl("a.jsonl", data.scored(seed=1))
    assert "differs: input" in command("calibrate", "a.jsonl", "--out", "out", status=2).stderr
    assert "not a Tare run" in command("calibrate", "a.jsonl", "--out", ".", "--overwrite", status=2).stderr
    assert {file: file.read_bytes() for file in Path("out").iterdir()} == before


def test_init_keeps_a_changed_job(command):
    command("init")
    Path("jobs/quickstart.yaml").write_text("mine")
    assert "would be overwritten" in command("init", status=2).stderr
    assert Path("jobs/quickstart.yaml").read_text() == "mine"


def test_the_doctor_names_each_problem_and_its_fix(command, models):
    Path("file").touch()
    lines = command("doctor", "--model", models.policy(), "--model", "./gone", "--out", "file/runs", status=2).stdout
    states = dict(reversed(line.partition(":")[0].split()) for line in lines.splitlines())
    assert {subject for subject, state in states.items() if state == "problem"} == {"./gone", "results"}
    assert {"versions", "devices", "cluster", "engine", "cache", models.policy()} < states.keys()
    assert "change --out" in lines

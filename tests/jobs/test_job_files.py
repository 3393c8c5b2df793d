from filecmp import cmp
from pathlib import Path

import pytest
import yaml

import tare
from support import data
from tare.jobs.bundle import bundle
from tare.jobs.job import load_job

SHIPPED = sorted((Path(__file__).parents[2] / "jobs").rglob("*.yaml"))


@pytest.mark.parametrize("file", SHIPPED, ids=lambda file: file.stem)
def test_every_shipped_job_parses(file):
    assert load_job(file, {}, {}).steps


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("step: []", "Did you mean 'steps'"),
        ("steps: [{calibrate: {input: a.jsonl, gama: 1}}]", "step 'calibrate'.*Did you mean 'gamma'"),
        ("steps: [{calibrate: {input: a.jsonl, frac: 2}}]", "'frac' cannot be 2"),
        ("steps: [{calibrate: {input: a.jsonl, gamma: 1, gamma: 2}}]", "'gamma' is given twice"),
        ("steps: [{calibrate: }]", "'input' is required"),
        ("steps: [{calibrate: {input: a.jsonl}}, {calibrate: }]", "step 2 needs a 'name' of its own"),
        ("steps: [{calibrate: {input: '@later'}}]", "names no earlier step"),
        ("steps: [{weigh: }]", "Name one of generate"),
        ("steps: [{calibrate: {input: gone.jsonl}}]", "gone.jsonl does not exist"),
        ("steps: [{generate: {input: a.jsonl, model: ./gone}}]", "Unknown model"),
        (
            "steps: [{generate: {input: a.jsonl, model: POLICY}}, {calibrate: }]",
            "output of step 'generate' has no 'reward'",
        ),
        (
            "steps: [{generate: {input: a.jsonl, model: POLICY}}, {score: {reward: POLICY}}]",
            "Step 'score'.*no reward head",
        ),
        ("steps: !!python/object/apply:os.getcwd []", "not valid YAML"),
    ],
)
def test_a_dry_run_finds_the_mistake(models, text, message):
    data.write_jsonl("a.jsonl", data.responses())
    Path("job.yaml").write_text(text.replace("POLICY", models.policy()))
    with pytest.raises(tare.TareError, match=message):
        tare.run("job.yaml", dry_run=True)
    assert not Path("runs").exists()


def test_a_dry_run_lists_what_it_could_not_reach(command, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    command("init")
    checked, unchecked = command("run", "jobs/quickstart-gpu.yaml", "--dry-run").stdout.split("Could not check:")
    assert "32 rows" in checked
    assert "Skywork" in unchecked


@pytest.mark.parametrize("file", SHIPPED, ids=lambda file: file.stem)
def test_every_shipped_job_travels_with_its_inputs(file, tmp_path):
    job = load_job(file, {}, {})
    (tmp_path / "job.yaml").write_text(yaml.safe_dump(bundle(job, tmp_path)))
    for here, there in zip(job.steps.values(), load_job("job.yaml", {}, {}).steps.values(), strict=True):
        for original, copy in zip(map(Path, here.named_paths()), map(Path, there.named_paths()), strict=True):
            assert not original.is_file() or (
                copy.absolute().is_relative_to(tmp_path) and cmp(original, copy, shallow=False)
            )


@pytest.mark.slow
@pytest.mark.parametrize(
    "file", [f for f in SHIPPED if "matrix:" in f.read_text()], ids=lambda f: f"{f.parent.name}-{f.stem}"
)
def test_every_shipped_matrix_passes_a_dry_run(file, command, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert "cells, which take" in command("run", file, "--dry-run").stdout

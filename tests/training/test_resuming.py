"""Training that is cut short ends with the weights of training that is not."""

import json
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pytest

from support.data import preferences, write_jsonl
from support.slow_run import wait_for
from support.training import metrics, train_here, weights
from tare import TareError
from tare.training import checkpoint


@pytest.fixture
def options(models):
    data = write_jsonl("pairs.jsonl", preferences(12))
    return {"model": models.policy(), "data": data, "batch_size": 4, "learning_rate": 1e-3, "checkpoint_every": 4}


@pytest.mark.parametrize("method", ["sft", "dpo", "orpo", "reward", "guise"])
def test_a_checkpoint_holds_all_that_is_needed(options, method):
    options |= {"method": method, "max_steps": 8, "lora_dropout": 0.1} | (
        {"guise_batch": 2} if method == "guise" else {}
    )
    sent = []
    whole = train_here("whole", watch=lambda kind, content: sent.extend([content] * (kind == "checkpoint")), **options)
    rest = train_here("resumed", host={"checkpoint": sent[0][checkpoint.STATE]}, **options)
    assert [step["loss"] for step in rest] == pytest.approx([step["loss"] for step in whole[4:]], abs=1e-5)
    np.testing.assert_allclose(weights("resumed/adapter"), weights("whole/adapter"), rtol=0, atol=1e-5)


def test_a_damaged_or_newer_checkpoint_is_refused(monkeypatch):
    monkeypatch.setattr(checkpoint, "FORMAT_VERSION", 2)
    newer = checkpoint.Checkpoint("run", [], {}, {}).dumps()
    monkeypatch.undo()
    with pytest.raises(TareError, match="Upgrade Tare"):
        checkpoint.loads(newer)
    with pytest.raises(TareError, match="damaged"):
        checkpoint.loads(newer[:-3])


@pytest.mark.slow
def test_a_killed_worker_and_then_a_killed_driver(options):
    options |= {"method": "dpo", "max_steps": 120}
    line = [sys.executable, "-m", "tare", "train", "--workers=2", "--out=run"]
    line += [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    state = Path("run/checkpoint/state.safetensors")

    def saved():
        return len(checkpoint.loads(state.read_bytes()).history) if state.is_file() else 0

    def workers():
        for process in psutil.Process(driver.pid).children(recursive=True):
            with suppress(psutil.Error):
                yield from [process] * ("RayTrainWorker" in process.cmdline()[0] if process.cmdline() else False)

    driver = subprocess.Popen(line, stderr=subprocess.PIPE, text=True)
    before = wait_for(saved, driver)
    list(workers())[-1].kill()
    wait_for(lambda: saved() > before + 8, driver)
    driver.kill()
    assert "A worker was lost" in driver.communicate()[1]
    assert driver.returncode == -signal.SIGKILL

    subprocess.run(line, check=True, timeout=300)
    assert before < json.loads(Path("run/summary.json").read_text())["resumed_from"] < 120
    assert metrics("run")["step"] == list(range(1, 121))
    train_here("whole", **options)
    np.testing.assert_allclose(weights("run/adapter"), weights("whole/adapter"), rtol=0, atol=1e-5)

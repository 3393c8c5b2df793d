"""A scoring run that is slow enough to interfere with."""

import os
import subprocess
import sys
import time
import uuid
from contextlib import suppress
from pathlib import Path

import psutil
import pyarrow.parquet as pq
import pytest

from support import data
from support.models import plain_logits

ROWS = data.responses(prompts=16)
BATCH = 8
SLOW_SCORER = """
import os, time, tare
class Slow(tare.CustomScorer):
    def reward(self, model, ids):
        with open(os.environ["CALLS"], "a") as calls:
            calls.write(f"{os.getpid()}\\n")
        time.sleep(0.05)
        while os.path.exists(os.environ["CALLS"] + ".wait"):
            time.sleep(0.05)
        return model(ids).logits
"""
as_root_on_linux = pytest.mark.skipif(sys.platform != "linux" or os.geteuid(), reason="needs Linux namespaces, as root")


def wait_for(condition, process=None, seconds=400):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert not process or process.poll() is None, process.stderr and process.stderr.read()
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


class Run:
    """`tare score` with a slow scorer that notes each row it is given."""

    def __init__(self, model):
        Path("slow.py").write_text(SLOW_SCORER)
        data.write_jsonl("rows.jsonl", ROWS)
        self.model, self.calls = model, Path(f"calls-{uuid.uuid4().hex}").absolute()
        self.calls.touch()

    @property
    def environment(self):
        return {"CALLS": str(self.calls), "PYTHONPATH": str(Path.cwd())}

    def start(self, arguments=("rows.jsonl", "--actors", "2", "--out", "out"), prefix=()):
        self.process = subprocess.Popen(
            [*prefix, sys.executable, "-m", "tare", "score", *arguments, "--reward", self.model, "--scorer=slow:Slow"],
            env=os.environ | self.environment,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        return self

    def scored(self):
        return [int(pid) for pid in self.calls.read_text().split()]

    def part_way(self):
        wait_for(lambda: len(self.scored()) >= 3.5 * BATCH, self.process)
        return self

    def ends(self, status):
        errors = self.process.communicate(timeout=180)[1]
        assert self.process.returncode == status, errors
        assert "Traceback" not in errors
        return errors

    def left_behind(self):
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("CALLS") == str(self.calls):
                    found.append(process)
        return found

    def check_result(self, redone):
        rewards = pq.read_table("out/rows.parquet")["reward"].to_pylist()
        assert rewards == pytest.approx(plain_logits(self.model, ROWS), abs=1e-4)
        assert len(ROWS) <= len(self.scored()) <= len(ROWS) + redone

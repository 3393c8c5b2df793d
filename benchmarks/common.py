"""Shared by the benchmarks. Run each alone, on an idle machine."""

import gzip
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pyarrow.parquet as pq

from tare.tables.conversations import split_pair

DATA = Path(os.environ.get("TARE_REFERENCE_DATA") or Path(__file__).parents[2] / "shared" / "data").absolute()
TARE = [sys.executable, "-m", "tare"]


def real_lengths(rows, seed=0):
    lengths = pq.read_table(DATA / "alpacaeval/lengths.parquet")["length"].to_numpy()
    return np.random.default_rng(seed).choice(lengths, rows)


def real_responses():
    return pq.read_table(DATA / "alpacaeval/responses.parquet")


def hh_pairs(count=None):
    """Each is a prompt, its chosen answer and its rejected one. With a count, a seeded sample."""
    with gzip.open(DATA / "preferences/hh_harmless_base_test.jsonl.gz", "rt") as file:
        pairs = [split_pair(None, **json.loads(line)) for line in file]
    return [pairs[row] for row in np.random.default_rng(0).choice(len(pairs), count, replace=False)] if count else pairs


def biased_rewards(lengths, seed=1):
    return np.log1p(lengths) + np.random.default_rng(seed).normal(size=len(lengths))


def timed(function, repeats=1):
    """The median time, and the last result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return float(np.median(times)), result


def process(command, **keywords):
    """Seconds, and the peak resident memory in MB of that process alone."""
    start, peak = time.perf_counter(), 0
    child = psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, **keywords)
    while child.poll() is None:
        for line in Path(f"/proc/{child.pid}/status").read_text().splitlines():
            peak = int(line.split()[1]) / 1024 if line.startswith("VmHWM") else peak
        time.sleep(0.01)
    if child.returncode:
        sys.exit(f"{command} exited {child.returncode}")
    return time.perf_counter() - start, peak

"""Train in this process, as one worker would."""

from pathlib import Path

import numpy as np
import pyarrow.csv
from safetensors.numpy import load_file

import tare.training.run
from tare.engines.setup import Setup
from tare.engines.tokenization import Tokenization
from tare.jobs.train import Train
from tare.training.examples import encode
from tare.training.plan import Host


def train_here(out="run", threads=1, host=None, watch=None, **options):
    """Each step's metrics. The adapter is written under `out`."""
    step, history = Train.parse(options), []
    model = step.policy()
    examples = encode(step.read(), step, Tokenization(model)).table

    def send(kind, content):
        if watch:
            watch(kind, content)
        if kind == "metrics":
            history.append(content)
        for name, own in content.items() if kind == "result" else ():
            (Path(out) / name).parent.mkdir(parents=True, exist_ok=True)
            (Path(out) / name).write_bytes(own)

    plan = step.plan(Setup.choose(model, step.purpose, 0), len(examples), "here")
    tare.training.run.train(plan, examples, Host(send, **host or {}), threads)
    return history


def metrics(folder):
    return pyarrow.csv.read_csv(Path(folder) / "metrics.csv").to_pydict()


def weights(folder):
    """An adapter's numbers, in one array."""
    stored = load_file(Path(folder) / "adapter_model.safetensors")
    return np.concatenate([stored[name].ravel() for name in sorted(stored)])

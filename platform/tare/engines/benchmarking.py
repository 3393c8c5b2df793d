"""General benchmarks, through EleutherAI's lm-evaluation-harness."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib import metadata
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from tare.engines.setup import Setup
from tare.engines.task import Process, Row, Task


@dataclass(frozen=True)
class Benchmarking(Task):
    """A row's `prompt` names a task of the harness, or a task's YAML file. Its first metric is the result."""

    name: ClassVar[str] = "benchmark"
    outputs: ClassVar[dict[str, pa.DataType]] = {
        "metric": pa.string(),
        "value": pa.float64(),
        "scores": pa.list_(pa.float64()),  # One a question, where the value is their mean.
    }
    setups: Sequence[Setup]
    limit: int | None

    def settings(self) -> dict[str, Any]:
        return {"limit": self.limit, "harness": metadata.version("lm_eval")}

    def is_light(self, rows: int, characters: int) -> bool:
        return False

    def batch_limits(self) -> tuple[int, int]:
        return 1 << 20, 1

    def load(self) -> Process:
        from lm_eval import simple_evaluate
        from lm_eval.models.huggingface import HFLM

        from tare.engines.tokenization import Tokenization
        from tare.engines.weights import load_model

        [setup] = self.setups
        model = HFLM(
            load_model(setup), tokenizer=Tokenization(setup.model).tokenizer, batch_size=16 if setup.gpus else 4
        )

        def benchmark(task: str) -> Row:
            found = simple_evaluate(model, tasks=[task], limit=self.limit, bootstrap_iters=0)
            name = task if task in found["results"] else next(iter(found["results"]))
            key, value = next((k, v) for k, v in found["results"][name].items() if "," in k and "_stderr" not in k)
            metric, _, kept = key.partition(",")
            samples = sorted(found["samples"].get(name, []), key=lambda sample: sample["doc_id"])
            scores = [sample[metric] for sample in samples if sample["filter"] == kept]
            is_mean = scores and all(map(np.isscalar, scores)) and np.isclose(np.mean(scores), value)
            return {"metric": metric, "value": value, "scores": list(map(float, scores)) if is_mean else None}

        return lambda rows: [benchmark(row["prompt"]) for row in rows]

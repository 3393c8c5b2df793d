"""The vLLM engine."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from huggingface_hub import snapshot_download

from tare.engines.options import Sampling
from tare.engines.protocol import Tokens
from tare.engines.setup import Setup
from tare.engines.weights import LOADERS, adapter_weights, refuse_missing, stored_names
from tare.errors import TareError, listing

_LORA_RANKS = (8, 16, 32, 64, 128, 256, 320, 512)
_CHOICES = 128  # The most tokens that vLLM reports on request.


class VllmEngine:
    def __init__(self, setup: Setup, context: int) -> None:
        os.environ["VLLM_NO_USAGE_STATS"] = "1"
        from vllm import LLM
        from vllm.lora.request import LoRARequest

        base, adapter = setup.model.base, setup.model.adapter
        arguments: dict[str, Any] = {"generation_config": "vllm"}  # No sampling defaults from the model's files.
        if setup.purpose == "classify":
            _check_head(setup)
            arguments |= {"runner": "pooling", "convert": "classify"}
        if setup.gpus:
            arguments |= {"tensor_parallel_size": setup.gpus, "gpu_memory_utilization": 0.88 * setup.device_share}
        if setup.gpus > 1:
            arguments["distributed_executor_backend"] = "mp"  # The actor already holds all its GPUs.
        self.lora = None
        if adapter:
            # Wrapping an output layer that the adapter leaves alone breaks prompt log-probabilities on a CPU.
            arguments["lora_target_modules"] = _adapted_layers(setup)
            rank = max([adapter.config["r"], *(adapter.config.get("rank_pattern") or {}).values()])
            arguments |= {"enable_lora": True, "max_lora_rank": next((r for r in _LORA_RANKS if r >= rank), rank)}
            self.lora = LoRARequest("adapter", 1, adapter.folder())
        try:
            self.llm = LLM(
                base.source,
                revision=base.hub_revision,
                dtype=setup.dtype,
                max_model_len=context,
                trust_remote_code=setup.model.options.trust_remote_code,
                enable_prefix_caching=True,
                enforce_eager=not setup.gpus,
                **arguments,
            )
        except (ValueError, RuntimeError) as error:
            raise TareError(
                f"vLLM cannot start {base.name}: {error} Try a smaller --max-length, more --gpus, or "
                "--engine transformers."
            ) from None

    def replace_adapter(self, folder: str) -> None:
        """vLLM caches an adapter by its number, and prefixes by its name, so both change."""
        from vllm.lora.request import LoRARequest

        assert self.lora
        number = self.lora.lora_int_id + 1
        self.llm.llm_engine.remove_lora(number - 1)
        self.lora = LoRARequest(f"adapter-{number}", number, folder)

    def classify(self, inputs: Sequence[Tokens]) -> np.ndarray:
        from vllm import PoolingParams

        raw = PoolingParams(use_activation=False)  # The default is a sigmoid.
        with _fatal():
            outputs = self.llm.classify(_prompts([tokens.ids for tokens in inputs]), pooling_params=raw, use_tqdm=False)
        return np.array([output.outputs.probs for output in outputs])

    def log_probs(self, inputs: Sequence[Tokens]) -> np.ndarray:
        """The last token is asked for as a choice of the next one, so inputs that differ only there share a step."""
        sharing: dict[tuple[int, ...], list[int]] = {}
        for index, tokens in enumerate(inputs):
            sharing.setdefault(tuple(tokens.ids[:-1]), []).append(index)
        requests = [rows[at : at + _CHOICES] for rows in sharing.values() for at in range(0, len(rows), _CHOICES)]
        settings = [
            {
                "max_tokens": 1,
                "logprob_token_ids": sorted({inputs[i].ids[-1] for i in rows}),
                # Asking for these turns the prefix cache off, so only longer continuations do.
                "prompt_logprobs": 0 if any(inputs[i].start < len(inputs[i].ids) - 1 for i in rows) else None,
            }
            for rows in requests
        ]
        outputs, sums = self._run([inputs[rows[0]].ids[:-1] for rows in requests], settings), np.zeros(len(inputs))
        for rows, output in zip(requests, outputs, strict=True):
            for index in rows:
                ids, start = inputs[index].ids, inputs[index].start
                steps = [*(output.prompt_logprobs or [])[start:], output.outputs[0].logprobs[0]]
                sums[index] = sum(step[token].logprob for step, token in zip(steps, ids[start:], strict=False))
        return sums

    def generate(
        self, prompts: Sequence[Tokens], seeds: Sequence[int], sampling: Sampling, end_ids: Sequence[int]
    ) -> list[list[int]]:
        shared = sampling.model_dump(include={"max_tokens", "temperature", "top_p"})
        settings = [shared | {"seed": seed, "stop_token_ids": list(end_ids)} for seed in seeds]
        return [list(output.outputs[0].token_ids) for output in self._run([p.ids for p in prompts], settings)]

    def _run(self, sequences: list[list[int]], settings: list[dict[str, Any]]) -> list[Any]:
        from vllm import SamplingParams

        parameters = [SamplingParams(detokenize=False, **each) for each in settings]
        with _fatal():
            return self.llm.generate(_prompts(sequences), parameters, lora_request=self.lora, use_tqdm=False)


@contextmanager
def _fatal() -> Iterator[None]:
    """After a failed step vLLM keeps half-done requests, and would hang or misreport if asked again."""
    try:
        yield
    except Exception as error:
        raise TareError(
            f"vLLM failed ({type(error).__name__}: {error}); see ray.log. Try a smaller --max-length or "
            "--engine transformers. Finished rows are kept."
        ) from error


def _prompts(sequences: list[list[int]]) -> list[dict[str, list[int]]]:
    return [{"prompt_token_ids": ids} for ids in sequences]


def _skeleton(setup: Setup) -> Any:
    """The model's layers without their weights."""
    base, trust = setup.model.base, setup.model.options.trust_remote_code
    config = transformers.AutoConfig.from_pretrained(base.source, revision=base.hub_revision, trust_remote_code=trust)
    with torch.device("meta"):
        return getattr(transformers, LOADERS[setup.purpose]).from_config(config, trust_remote_code=trust)


def _check_head(setup: Setup) -> None:
    base = setup.model.base
    patterns = ["model.safetensors", "*.index.json"]
    folder = Path(
        base.source if base.local else snapshot_download(base.source, revision=base.revision, allow_patterns=patterns)
    )
    stored = stored_names(list(folder.glob("model.safetensors")))
    for index in folder.glob("*.index.json"):
        stored.update(json.loads(index.read_bytes())["weight_map"])
    if not stored:
        raise TareError(f"Cannot check the head of {base.name}: it has no safetensors. Use --engine transformers.")
    model = _skeleton(setup)
    head = {name for name in model.state_dict() if not name.startswith(model.base_model_prefix)}
    refuse_missing(
        base, head - stored, {name for name in stored - head if not name.startswith(model.base_model_prefix)}
    )


def _adapted_layers(setup: Setup) -> list[str]:
    """Also checks them: vLLM serves the base model, without a word, for weights that it cannot place."""
    assert setup.model.adapter
    if whole := adapter_weights(setup.model.adapter, _skeleton(setup)):
        raise TareError(
            f"The adapter {setup.model.adapter.name} replaces whole weights ({listing(sorted(whole), 3)}), "
            "which vLLM does not load. Use --engine transformers."
        )
    stored = stored_names([Path(setup.model.adapter.folder()) / "adapter_model.safetensors"])
    return sorted({name.partition(".lora_")[0].rpartition(".")[2] for name in stored})

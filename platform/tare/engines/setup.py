"""Decide how a model will run: which engine, on what device, in which precision."""

import sys
from dataclasses import dataclass
from importlib import metadata, util
from pathlib import Path
from typing import Any, Literal

from tare.engines.checkpoint import Checkpoint, find_checkpoint
from tare.engines.options import EngineOptions
from tare.errors import TareError

Purpose = Literal["generate", "log_probs", "classify", "masked", "seq2seq", "vision"]
PLAIN = "plain"
TEMPLATE_FILE = "chat_template.jinja"


@dataclass(frozen=True)
class Model:
    """The weights and the text format: all that is known before the cluster is."""

    base: Checkpoint
    adapter: Checkpoint | None
    template: str | Checkpoint | None
    options: EngineOptions

    @classmethod
    def find(cls, name: str, options: EngineOptions) -> "Model":
        base, adapter = find_checkpoint(name), find_checkpoint(options.adapter) if options.adapter else None
        if adapter and not adapter.is_adapter:
            raise TareError(f"{adapter.name} is a whole model, not a LoRA adapter: it has no adapter_config.json.")
        if base.is_adapter:
            if adapter:
                raise TareError(f"{name} is itself an adapter. Name its base model, or leave out --adapter.")
            adapter, base = base, find_checkpoint(base.config.get("base_model_name_or_path") or "")
        if base.config.get("auto_map") and not options.trust_remote_code and not _built_in(base):
            raise TareError(f"{base.name} needs Python code of its own. Read that code, then pass --trust-remote-code.")
        template = _template(options.chat_template)
        if not template and adapter and adapter.local and (own := Path(adapter.source) / TEMPLATE_FILE).is_file():
            template = own.read_text(encoding="utf-8")  # The format that the adapter was trained in.
        return cls(base, adapter, template, options)

    @property
    def checkpoints(self) -> list[Checkpoint]:
        return [part for part in (self.base, self.adapter, self.template) if isinstance(part, Checkpoint)]

    @property
    def name(self) -> str:
        return self.base.name + (f"+{self.adapter.name}" if self.adapter else "")

    def identity(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "revision": self.base.revision,
            "adapter": self.adapter and self.adapter.revision,
            "template": self.template.revision if isinstance(self.template, Checkpoint) else self.template,
            "max_length": self.options.max_length,
            "remote_code": self.options.trust_remote_code,
        }


def _built_in(checkpoint: Checkpoint) -> bool:
    import transformers

    return hasattr(transformers, checkpoint.architecture)


def _template(given: str | None) -> str | Checkpoint | None:
    if given is None or given == PLAIN or "{{" in given:
        return given
    if Path(given).is_file():
        return Path(given).read_text(encoding="utf-8-sig")
    if given.endswith((".jinja", ".j2", ".txt")):
        raise TareError(f"The chat template {given} does not exist. Check the path.")
    return find_checkpoint(given)


@dataclass(frozen=True)
class Setup:
    model: Model
    purpose: Purpose
    engine: str
    reason: str
    dtype: str
    gpus: int
    device_share: float = 1.0  # Of the GPU's memory, where an actor holds several models.

    @classmethod
    def choose(cls, model: Model, purpose: Purpose, cluster_gpus: float, only_transformers: str = "") -> "Setup":
        """`only_transformers` says why vLLM cannot serve this scorer, where it cannot."""
        options = model.options
        gpus = int(cluster_gpus > 0) if options.gpus is None else options.gpus
        if options.engine == "transformers":
            engine, reason = "transformers", "it was asked for"
        elif options.engine == "auto" and not gpus:
            engine, reason = "transformers", "there is no GPU"
        elif obstacle := only_transformers or _vllm_obstacle(model, purpose):
            if options.engine == "vllm":
                raise TareError(f"vLLM cannot run {model.name}: {obstacle}. Use --engine transformers.")
            engine, reason = "transformers", obstacle
        else:
            engine, reason = "vllm", "it was asked for" if options.engine == "vllm" else "there is a GPU"
        dtype = ("bfloat16" if gpus else "float32") if options.dtype == "auto" else options.dtype
        return cls(model, purpose, engine, reason, dtype, gpus)

    @property
    def batch_tokens(self) -> int:
        return self.model.options.batch_tokens or (16_384 if self.gpus else 1024)

    @property
    def memory(self) -> int:
        """Bytes that one actor needs on a CPU."""
        return int(1.25 * self.model.base.parameters() * (4 if self.dtype == "float32" else 2)) + (1 << 30)

    def identity(self) -> dict[str, Any]:
        libraries = {name: metadata.version(name) for name in dict.fromkeys(("transformers", self.engine))}
        device = "gpu" if self.gpus else "cpu"
        return self.model.identity() | {"engine": self.engine, "dtype": self.dtype, "device": device, **libraries}

    def describe(self) -> str:
        device = f"{self.gpus} GPU{'s' * (self.gpus > 1)} an actor" if self.gpus else "the CPU"
        return f"{self.model.name} runs on {self.engine}, since {self.reason}; {self.dtype} on {device}."


def local_gpus() -> int:
    # Without a driver's device file there is none, and importing torch to ask takes seconds.
    if sys.platform != "win32" and not any(Path("/dev", name).exists() for name in ("nvidiactl", "kfd", "dxg")):
        return 0
    import torch

    return torch.cuda.device_count()


def _vllm_obstacle(model: Model, purpose: Purpose) -> str:
    if not util.find_spec("vllm"):
        return "vLLM is not installed (it is the extra `vllm`)"
    if purpose == "classify" and model.adapter:
        return "an adapter's reward head is loaded only by transformers"
    from vllm import ModelRegistry

    # vLLM builds a classifier from any causal model that it has.
    names = {model.base.architecture, model.base.architecture.replace("ForSequenceClassification", "ForCausalLM")}
    return "" if names & set(ModelRegistry.get_supported_archs()) else f"vLLM does not have {model.base.architecture}"

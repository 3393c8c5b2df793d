"""Load a model with transformers, and refuse one whose weights would be partly random."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors import safe_open

from tare.engines.checkpoint import Checkpoint
from tare.engines.setup import Setup
from tare.errors import TareError, listing

LOADERS = {
    "generate": "AutoModelForCausalLM",
    "log_probs": "AutoModelForCausalLM",
    "classify": "AutoModelForSequenceClassification",
    "masked": "AutoModelForMaskedLM",
    "seq2seq": "AutoModelForSeq2SeqLM",
    "vision": "AutoModelForImageTextToText",
}
_SOFT_CAPPED = ("gemma2",)  # The fused attention kernels skip this family's cap on attention scores.


def load_base(setup: Setup, loader: str | None = None, **arguments: Any) -> tuple[Any, set[str], set[str]]:
    """The model without its adapter, the weights that its files lack, and those that they have to spare."""
    base = setup.model.base
    if base.setting("model_type") in _SOFT_CAPPED:
        arguments["attn_implementation"] = "eager"
    try:
        model, found = getattr(transformers, loader or LOADERS[setup.purpose]).from_pretrained(
            base.source,
            revision=base.hub_revision,
            dtype=getattr(torch, setup.dtype),
            trust_remote_code=setup.model.options.trust_remote_code,
            output_loading_info=True,
            **arguments,
        )
    except torch.OutOfMemoryError:
        raise TareError(f"{base.name} does not fit in memory. Raise --gpus, or use a smaller --dtype.") from None
    except (OSError, ValueError, RuntimeError) as error:
        raise TareError(f"Cannot load {base.name}: {error}") from None
    return model, set(found["missing_keys"]), set(found["unexpected_keys"])


def load_model(setup: Setup, loader: str | None = None) -> Any:
    base, adapter = setup.model.base, setup.model.adapter
    arguments: dict[str, Any] = {"device_map": "auto" if setup.gpus > 1 else "cuda"} if setup.gpus else {}
    if adapter and setup.purpose == "classify" and not base.architecture.endswith("ForSequenceClassification"):
        arguments["num_labels"] = 1
    model, missing, unexpected = load_base(setup, loader, **arguments)
    refuse_missing(base, missing - (adapter_weights(adapter, model) if adapter else set()), unexpected)
    if adapter:
        from peft import PeftModel

        tuned = PeftModel.from_pretrained(model, adapter.folder())
        # In half precision, merging would round a small update away.
        model = tuned.merge_and_unload() if setup.dtype == "float32" else tuned.get_base_model()
    return model.eval().requires_grad_(False)


def save_merged(setup: Setup, folder: str) -> None:
    """Merged in float32 on the CPU, and stored in the setup's dtype."""
    from tare.engines.tokenization import Tokenization

    load_model(replace(setup, dtype="float32", gpus=0)).to(getattr(torch, setup.dtype)).save_pretrained(folder)
    Tokenization(setup.model).tokenizer.save_pretrained(folder)


def refuse_missing(checkpoint: Checkpoint, missing: set[str], unexpected: set[str]) -> None:
    if missing:
        instead = f" It has {listing(sorted(unexpected), 4)} instead." if unexpected else ""
        raise TareError(
            f"{checkpoint.name} has no weights for {listing(sorted(missing), 4)}, so they would be random.{instead} "
            "For a model with a head of its own, name its --scorer."
        )


def stored_names(files: list[Path]) -> set[str]:
    names: set[str] = set()
    for file in files:
        with safe_open(file, "pt") as stored:
            names.update(stored.keys())
    return names


def adapter_weights(adapter: Checkpoint, model: Any) -> set[str]:
    """The whole weights that an adapter supplies. Refuses one made for another model, which would change nothing."""
    file = Path(adapter.folder()) / "adapter_model.safetensors"
    if not file.is_file():
        raise TareError(f"{adapter.name} has no adapter_model.safetensors. Save it with PEFT's save_pretrained.")
    shapes = {name: weight.shape for name, weight in model.state_dict().items()}
    whole, strangers = set(), []
    with safe_open(file, "pt") as stored:
        for key in stored.keys():  # noqa: SIM118
            name = key.removeprefix("base_model.model.").replace(".base_layer", "")
            module, lora, part = name.partition(".lora_")
            shape = shapes.get(f"{module}.weight" if lora else name)
            if shape is None or (part == "A.weight" and stored.get_slice(key).get_shape()[1] not in shape):
                strangers.append(module)
            elif not lora:
                whole.add(name)
    if strangers:
        raise TareError(
            f"The adapter {adapter.name} does not fit this model, which has no matching "
            f"{listing(dict.fromkeys(strangers), 3)}. It was made for {adapter.config.get('base_model_name_or_path')}."
        )
    return whole

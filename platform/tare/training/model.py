"""The model under training: frozen weights, one LoRA adapter, and the reference that it started as."""

import copy
import json
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import peft
import torch
from safetensors.torch import load_file, save
from torch.distributed.tensor import DTensor, distribute_tensor
from trl.trainer.utils import use_adapter

from tare.engines.cpu import pack_linear_layers
from tare.engines.packing import can_pack
from tare.engines.setup import TEMPLATE_FILE
from tare.engines.weights import adapter_weights, load_base, refuse_missing
from tare.errors import TareError, listing
from tare.training.plan import Files, Plan

_REFERENCE = "ref"  # TRL looks for an adapter of this name.


def load_policy(plan: Plan) -> Any:
    setup, recipe = plan.setup, plan.recipe
    classify, earlier = setup.purpose == "classify", setup.model.adapter
    arguments: dict[str, Any] = {"num_labels": 1} if classify else {}
    if setup.gpus and not recipe.fsdp:
        arguments["device_map"] = {"": torch.cuda.current_device()}
    if recipe.qlora:
        from transformers import BitsAndBytesConfig

        arguments["quantization_config"] = BitsAndBytesConfig(
            load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=getattr(torch, setup.dtype)
        )
    model, missing, unexpected = load_base(setup, **arguments)
    refuse_missing(setup.model.base, missing - {"score.weight"}, unexpected)
    _switch_off_dropout(model)
    if earlier:
        adapter_weights(earlier, model)
    try:
        policy = peft.get_peft_model(model, _lora(plan, classify))
    except ValueError as error:
        raise TareError(f"Cannot adapt {setup.model.base.name}: {error}") from None
    for weight in trainable(policy).values():
        weight.data = weight.data.float()
    if not (setup.gpus or recipe.fsdp or recipe.qlora) and can_pack(model):
        pack_linear_layers(model, training=True)
    return policy


def _switch_off_dropout(model: Any) -> None:
    """With it, the reference would not be one model. Some families keep a rate, and no Dropout layer."""
    for module in model.modules():
        for name, value in vars(module).items():
            if isinstance(value, float) and ("drop" in name or isinstance(module, torch.nn.Dropout)):
                setattr(module, name, 0.0)


def _lora(plan: Plan, classify: bool) -> Any:
    recipe, earlier = plan.recipe, plan.setup.model.adapter
    if earlier:
        config = peft.LoraConfig.from_pretrained(earlier.folder())
    else:
        layers = recipe.target_modules or "all-linear"
        config = peft.LoraConfig(r=recipe.rank, lora_alpha=recipe.lora_alpha or recipe.rank, target_modules=layers)
    config.task_type = "SEQ_CLS" if classify else "CAUSAL_LM"
    config.lora_dropout, config.inference_mode, config.init_lora_weights = recipe.lora_dropout, False, True
    return config


@torch.no_grad()
def start_from_adapter(policy: Any, plan: Plan) -> None:
    """Training goes on from an earlier adapter, and a frozen copy of it is the reference."""
    if not (earlier := plan.setup.model.adapter):
        return
    stored, weights = load_file(Path(earlier.folder()) / "adapter_model.safetensors"), trainable(policy)
    if strangers := sorted(stored.keys() - weights.keys()):
        raise TareError(f"{earlier.name} has more than LoRA weights ({listing(strangers, 3)}). Merge it first.")
    for name, weight in stored.items():
        weights[name].copy_(weight)
    if plan.setup.purpose == "classify":
        return
    config = copy.copy(policy.peft_config["default"])
    config.lora_dropout = 0.0
    policy.add_adapter(_REFERENCE, config)
    for name, weight in policy.named_parameters():
        if f".{_REFERENCE}." in name:
            weight.requires_grad_(False).data = policy.get_parameter(name.replace(".ref.", ".default.")).data.clone()


def as_reference(policy: Any) -> AbstractContextManager[None]:
    return use_adapter(policy, _REFERENCE if _REFERENCE in policy.peft_config else None)


def shard(policy: Any, device: str) -> None:
    from torch.distributed.device_mesh import init_device_mesh
    from torch.distributed.fsdp import fully_shard

    mesh, blocks = init_device_mesh(device, (torch.distributed.get_world_size(),)), policy._no_split_modules or ()
    for module in policy.modules():
        if type(module).__name__ in blocks:
            fully_shard(module, mesh=mesh)
    fully_shard(policy, mesh=mesh)


def trainable(policy: Any) -> dict[str, Any]:
    """By the names that PEFT stores them under."""
    return {
        name.replace(".modules_to_save", "").replace(".default", ""): weight
        for name, weight in policy.named_parameters()
        if weight.requires_grad
    }


def gathered(tensor: torch.Tensor) -> torch.Tensor:
    """A copy in main memory. Under FSDP, every worker must call this."""
    return (tensor.full_tensor() if isinstance(tensor, DTensor) else tensor).detach().to("cpu", copy=True).contiguous()


def placed_like(weight: torch.Tensor, whole: torch.Tensor) -> torch.Tensor:
    if isinstance(weight, DTensor):
        return distribute_tensor(whole, weight.device_mesh, weight.placements)
    return whole.to(weight.device)


def adapter_files(policy: Any, plan: Plan, template: str) -> Files:
    model = plan.setup.model
    config = policy.peft_config["default"].to_dict() | {
        "base_model_name_or_path": model.base.origin,
        "revision": model.base.hub_revision,
        "inference_mode": True,
    }
    weights = {name: gathered(weight) for name, weight in trainable(policy).items()}
    files = {
        "adapter_model.safetensors": save(weights, {"format": "pt"}),
        "adapter_config.json": json.dumps(config, indent=1, default=sorted, sort_keys=True).encode(),
    }
    return files | ({TEMPLATE_FILE: template.encode()} if model.template else {})

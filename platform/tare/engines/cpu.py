"""Faster matrix products on a CPU."""

import platform
from typing import Any

import torch
from transformers.pytorch_utils import Conv1D

_SMALLEST = 64 * 64


def _multiply(inputs: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
    return torch.ops.mkldnn._linear_pointwise(inputs.contiguous(), weight, bias, "none", [], "")


class _Frozen(torch.autograd.Function):
    """Passes a gradient on to the inputs, and has none for the weights."""

    @staticmethod
    def forward(context: Any, inputs: torch.Tensor, layer: "_PackedLinear") -> torch.Tensor:
        context.layer = layer
        return _multiply(inputs, layer.packed, layer.bias)

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None]:
        return _multiply(gradient, context.layer.transposed, None), None


class _PackedLinear(torch.nn.Module):
    """A linear layer whose weight is laid out once for oneDNN."""

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None, training: bool) -> None:
        super().__init__()
        self.packed = torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), 1024)
        self.transposed = torch.ops.mkldnn._reorder_linear_weight(weight.T.contiguous(), 1024) if training else None
        self.bias = bias

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return _Frozen.apply(inputs, self) if inputs.requires_grad else _multiply(inputs, self.packed, self.bias)


def pack_linear_layers(model: Any, training: bool = False) -> None:
    """torch's default library leaves the widest vector units of some x86 processors idle; oneDNN does not."""
    if platform.machine() not in ("x86_64", "AMD64") or not torch.backends.mkldnn.is_available():
        return
    dtypes = [torch.float32, *[torch.bfloat16] * torch.ops.mkldnn._is_mkldnn_bf16_supported()]
    for parent in list(model.modules()):
        for name, layer in list(parent.named_children()):
            if type(layer) not in (torch.nn.Linear, Conv1D) or layer.weight.numel() < _SMALLEST:
                continue
            if layer.weight.dtype in dtypes and not layer.weight.requires_grad:
                packed = _PackedLinear(layer.weight.T if type(layer) is Conv1D else layer.weight, layer.bias, training)
                if hasattr(model, "peft_config"):  # PEFT and TRL look at the layer itself.
                    layer.forward = packed.forward
                else:
                    setattr(parent, name, packed)

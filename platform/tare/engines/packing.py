"""Run many sequences through a causal model as one row, with no padding and each shared prefix once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from os.path import commonprefix
from typing import Any

import numpy as np
import torch
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

ATTENTION = "tare_packed"
# Families in which tokens meet only in ordinary attention, and whose head is one plain linear layer.
PACKABLE = ("llama", "mistral", "qwen2", "qwen3", "gemma", "olmo2", "gpt2", "gpt_neox")
_BLOCK_TOKENS = 96


def depends_on_batch(config: Any) -> bool:
    """Some models scale positions by the longest input of the batch."""
    return (getattr(config, "rope_parameters", None) or {}).get("rope_type") in ("dynamic", "longrope")


def is_stock(model: Any) -> bool:
    return type(model).__module__.startswith("transformers.")


def can_pack(model: Any) -> bool:
    return is_stock(model) and model.config.model_type in PACKABLE and not depends_on_batch(model.config)


def shared_lengths(sequences: Sequence[list[int]]) -> list[int]:
    """How much of each sequence its predecessor holds. Sorted sequences share the most."""
    return [0] + [len(commonprefix([a, b])) for a, b in zip(sequences, sequences[1:], strict=False)]  # noqa: RUF007, RUF071


@dataclass(frozen=True)
class _Block:
    """A stretch of the row, the tokens that it may attend to, and which of them each does. No mask: all before it."""

    own: slice
    keys: torch.Tensor | slice
    mask: torch.Tensor | None


class Pack:
    def __init__(self, sequences: Sequence[list[int]], device: Any) -> None:
        ids: list[int] = []
        positions: list[int] = []
        self.paths: list[np.ndarray] = []  # Where each sequence's tokens lie in the row.
        self.branches: list[tuple[slice, np.ndarray]] = []  # The tokens that a sequence adds, and its path.
        path = np.zeros(0, np.int64)
        for sequence, shared in zip(sequences, shared_lengths(sequences), strict=True):
            own = slice(len(ids), len(ids) + len(sequence) - shared)
            ids += sequence[shared:]
            positions += range(shared, len(sequence))
            path = np.concatenate([path[:shared], np.arange(own.start, own.stop)])
            self.paths.append(path)
            if own.stop > own.start:
                self.branches.append((own, path))
        self.device = device
        self.ids, self.positions = (torch.tensor([row], device=device) for row in (ids, positions))

    def hidden_states(self, model: Any) -> torch.Tensor:
        output = model.base_model(input_ids=self.ids, position_ids=self.positions, use_cache=False, pack=self)
        return output.last_hidden_state[0]

    def visible(self) -> torch.Tensor:
        """For each token of the row, the tokens that it attends to."""
        return self._mask(self.branches, np.arange(self.ids.shape[1]))

    def _mask(self, branches: Sequence[tuple[slice, np.ndarray]], keys: np.ndarray) -> torch.Tensor:
        first = branches[0][0].start
        mask = np.zeros((branches[-1][0].stop - first, len(keys)), bool)
        for own, path in branches:
            mask[own.start - first : own.stop - first, np.searchsorted(keys, path)] = (
                path <= np.arange(own.start, own.stop)[:, None]
            )
        return torch.from_numpy(mask).to(self.device)

    @cached_property
    def blocks(self) -> list[_Block]:
        """Short branches go together, since an attention call for each would cost more than its arithmetic."""
        groups: list[list[tuple[slice, np.ndarray]]] = []
        for branch in self.branches:
            if not groups or branch[0].stop - groups[-1][0][0].start > _BLOCK_TOKENS:
                groups.append([])
            groups[-1].append(branch)
        blocks = []
        for group in groups:
            own, keys = (
                slice(group[0][0].start, group[-1][0].stop),
                np.unique(np.concatenate([path for _, path in group])),
            )
            count = own.stop - own.start
            # The causal kernel skips half the work, which pays for redoing a short prefix.
            mask = None if len(group) == 1 and count > len(keys) // 2 else self._mask(group, keys)
            blocks.append(_Block(own, own if count == len(keys) else torch.from_numpy(keys).to(self.device), mask))
        return blocks


def _attend(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: None,
    *,
    pack: Pack,
    scaling: float | None = None,
    sliding_window: int | None = None,
    **_: Any,
) -> tuple[torch.Tensor, None]:
    outputs = []
    for block in pack.blocks:
        mask, keys, values = block.mask, key[:, :, block.keys], value[:, :, block.keys]
        if sliding_window and keys.shape[2] > sliding_window:
            back = pack.positions[0, block.own, None] - pack.positions[0, block.keys]
            mask = (back >= 0 if mask is None else mask) & (back < sliding_window)
        queries, mask = (
            (query[:, :, block.keys], None) if mask is None else (query[:, :, block.own], mask.to(query.device))
        )
        attended = scaled_dot_product_attention(
            queries, keys, values, mask, is_causal=mask is None, scale=scaling, enable_gqa=True
        )
        outputs.append(attended[:, :, block.own.start - block.own.stop :].transpose(1, 2))
    return torch.cat(outputs, 1), None


AttentionInterface.register(ATTENTION, _attend)

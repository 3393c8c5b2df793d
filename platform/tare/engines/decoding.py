"""Sample from a causal model, so that a response depends on its own seed and not on its batch."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

from tare.engines.options import Sampling

ATTENTION = "tare_decoding"
_BLOCK = 256
_ROWS_IN_CPU_CACHE = 8
_DROP_FINISHED_AT = 0.75  # Leaving rows out copies the cache, so wait until enough have ended.


def decode(
    model: Any, prompts: Sequence[list[int]], seeds: Sequence[int], sampling: Sampling, end_ids: Sequence[int]
) -> list[list[int]]:
    device = model.get_input_embeddings().weight.device
    # Samples of one prompt read it once, then part.
    distinct = {prompt: index for index, prompt in enumerate(dict.fromkeys(map(tuple, prompts)))}
    width = max(map(len, distinct))
    ids = torch.tensor([[0] * (width - len(prompt)) + list(prompt) for prompt in distinct], device=device)
    mask = torch.tensor([[0] * (width - len(prompt)) + [1] * len(prompt) for prompt in distinct], device=device)
    draws = np.array([np.random.default_rng(seed).random(sampling.max_tokens) for seed in seeds])
    responses: list[list[int]] = [[] for _ in prompts]
    rows, cache = list(range(len(prompts))), None
    keep: list[int] | None = [distinct[tuple(prompt)] for prompt in prompts]
    for step in range(sampling.max_tokens):
        positions = (mask.cumsum(1) - 1).clamp(min=0)[:, -ids.shape[1] :]
        output = model(
            ids, attention_mask=mask, position_ids=positions, past_key_values=cache, use_cache=True, logits_to_keep=1
        )
        logits, cache = output.logits[:, -1], output.past_key_values
        if keep is not None:
            cache.reorder_cache(torch.tensor(keep, device=device))
            logits, mask = logits[keep], mask[keep]
        size = _ROWS_IN_CPU_CACHE if device.type == "cpu" else len(rows)
        parts = zip(logits.split(size), torch.from_numpy(draws[rows, step]).to(logits.device).split(size), strict=True)
        tokens = torch.cat([_pick(own.float(), drawn, sampling) for own, drawn in parts])
        going = []
        for place, (row, token) in enumerate(zip(rows, tokens.tolist(), strict=True)):
            if not responses[row] or responses[row][-1] not in end_ids:
                responses[row].append(token)
            if responses[row][-1] not in end_ids:
                going.append(place)
        if not going:
            break
        keep = going if len(going) <= _DROP_FINISHED_AT * len(rows) else None
        rows = rows if keep is None else [rows[place] for place in keep]
        ids, mask = tokens[:, None].to(device), torch.nn.functional.pad(mask, (0, 1), value=1)
    return responses


def _pick(logits: torch.Tensor, draws: torch.Tensor, sampling: Sampling) -> torch.Tensor:
    if logits.amax(-1).isnan().any():
        raise FloatingPointError("the model's logits are NaN")
    if sampling.temperature == 0:
        return logits.argmax(-1)
    chances, order = torch.softmax(logits / sampling.temperature, -1), None
    if sampling.top_p < 1:
        chances, order = chances.sort(dim=-1, descending=True, stable=True)
        chances[chances.cumsum(-1) - chances >= sampling.top_p] = 0
    # A running total over the whole vocabulary is slow, so find the draw's block of tokens first.
    blocks = torch.nn.functional.pad(chances, (0, -chances.shape[1] % _BLOCK)).unflatten(1, (-1, _BLOCK))
    block, draws = _locate(blocks.sum(-1), draws)
    picked = block * _BLOCK + _locate(blocks[range(len(blocks)), block], draws)[0]
    return picked if order is None else order.gather(1, picked[:, None])[:, 0]


def _locate(weights: torch.Tensor, draws: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The entry that each uniform draw falls in, and how far into it."""
    totals, rows = weights.double().cumsum(-1), range(len(weights))
    targets = draws.clamp(0, 1 - 1e-12) * totals[:, -1]
    index = torch.searchsorted(totals, targets[:, None], right=True)[:, 0]
    return index, 1 - (totals[rows, index] - targets) / weights[rows, index]


def _attend(module: Any, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, mask: Any, **options: Any) -> Any:
    """In a decoding step, heads that share keys pose as positions of one head, so the cache is not copied."""
    rows, heads, positions, width = query.shape
    if positions > 1:
        return sdpa_attention_forward(module, query, key, value, mask, **options)
    grouped = query.reshape(rows, key.shape[1], -1, width)
    output = torch.nn.functional.scaled_dot_product_attention(grouped, key, value, mask, scale=options.get("scaling"))
    return output.reshape(rows, 1, heads, -1), None


AttentionInterface.register(ATTENTION, _attend)
AttentionMaskInterface.register(ATTENTION, sdpa_mask)

"""A forward pass for TRL's trainers that skips padding, reads each shared prompt once, and projects only answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from transformers.modeling_outputs import SequenceClassifierOutput
from trl.trainer.utils import FusedCausalLMOutput

from tare.engines import packing

IGNORED = -100
_LOGITS_AT_ONCE = 1 << 23


@dataclass
class Reading:
    """Sequences, and for each the positions whose output is wanted."""

    sequences: Sequence[list[int]]
    positions: Sequence[Sequence[int]]

    def packed(self, model: Any) -> torch.Tensor:
        order = sorted(range(len(self.sequences)), key=self.sequences.__getitem__)
        pack = packing.Pack([self.sequences[index] for index in order], model.get_input_embeddings().weight.device)
        paths = dict(zip(order, pack.paths, strict=True))
        wanted = [paths[index][np.asarray(own, int)] for index, own in enumerate(self.positions)]
        return pack.hidden_states(model)[np.concatenate(wanted)]

    def padded(self, forward: Any, device: Any, output: str) -> torch.Tensor:
        """Padding on the right needs no mask in a causal model."""
        width = max(map(len, self.sequences))
        ids = torch.tensor([own + own[-1:] * (width - len(own)) for own in self.sequences], device=device)
        rows = np.arange(len(ids)).repeat(list(map(len, self.positions)))
        found = getattr(forward(input_ids=ids, attention_mask=torch.ones_like(ids), use_cache=False), output)
        return found[rows, np.concatenate(self.positions).astype(int)]


def unpadded(input_ids: torch.Tensor, attention_mask: torch.Tensor, wanted: torch.Tensor) -> Reading:
    """`wanted` marks positions of the padded batch."""
    kept, marks = attention_mask.bool().cpu().numpy(), wanted.cpu().numpy()
    sequences = [row[own].tolist() for row, own in zip(input_ids.cpu().numpy(), kept, strict=True)]
    return Reading(sequences, [np.flatnonzero(row[own]).tolist() for row, own in zip(marks, kept, strict=True)])


def answered(labels: torch.Tensor) -> torch.Tensor:
    """The positions that predict a token under the loss."""
    return torch.nn.functional.pad(labels[:, 1:] != IGNORED, (0, 1))


def install(policy: Any, temperature: float, classify: bool) -> None:
    """Goes over TRL's own fused head, which other model families keep. Also gives `policy(reading=...)` its logits."""
    model = policy.get_base_model()
    packs, inner = packing.can_pack(model), model.forward
    if packs:
        model.set_attn_implementation(packing.ATTENTION)

    def rewards(input_ids: torch.Tensor, attention_mask: torch.Tensor, **_: Any) -> Any:
        last = attention_mask.cumsum(1) == attention_mask.sum(1, keepdim=True)
        reading = unpadded(input_ids, attention_mask, last)
        hidden = (
            reading.packed(model) if packs else reading.padded(model.base_model, input_ids.device, "last_hidden_state")
        )
        return SequenceClassifierOutput(logits=model.score(hidden.float()))

    def forward(*arguments: Any, reading: Reading | None = None, **inputs: Any) -> Any:
        head = model.get_output_embeddings()
        if reading:
            logits = head(reading.packed(model)) if packs else reading.padded(inner, head.weight.device, "logits")
            return logits.float()
        if not (packs and inputs.get("fused_lm_head")):
            return inner(*arguments, **inputs)
        wanted = answered(inputs["labels"])
        hidden = unpadded(inputs["input_ids"], inputs["attention_mask"], wanted).packed(model)
        mask = wanted[:, :-1]
        found = _project(head, hidden, inputs["labels"][:, 1:][mask], temperature)
        spread = {name: own.new_zeros(mask.shape).masked_scatter(mask, own) for name, own in found.items()}
        return FusedCausalLMOutput(loss=-found["log_probs"].mean(), label_mask=mask, **spread)

    model.forward = rewards if classify else forward


def _project(head: Any, hidden: torch.Tensor, targets: torch.Tensor, temperature: float) -> dict[str, torch.Tensor]:
    """The head is frozen, so each token's gradient is found at once, and no logits wait for the backward pass."""
    parts, learning = [], hidden.requires_grad
    step = max(256, _LOGITS_AT_ONCE // head.weight.shape[0])
    for states, tokens in zip(hidden.detach().split(step), targets.split(step), strict=True):
        logits = head(states.requires_grad_(learning))
        scaled = logits.detach() if temperature == 1 else logits.detach().float() / temperature
        table, rows = scaled.log_softmax(-1, dtype=torch.float32), torch.arange(len(tokens), device=tokens.device)
        part = {"log_probs": table[rows, tokens]}
        if learning:
            chances = table.exp()
            part |= {"mean_logits": scaled.mean(-1).float(), "is_top1": table.amax(-1) == part["log_probs"]}
            part["entropy"] = -table.mul_(chances).sum(-1)
            chances[rows, tokens] -= 1
            part["slope"] = torch.autograd.grad(logits, states, chances.to(logits.dtype))[0].float() / -temperature
        parts.append(part)
    found = {name: torch.cat([part[name] for part in parts]) for name in parts[0]}
    if learning:
        found["log_probs"] = found["log_probs"] + ((hidden - hidden.detach()) * found.pop("slope")).sum(-1)
    return found

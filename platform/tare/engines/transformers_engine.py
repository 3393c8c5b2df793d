"""The transformers engine."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from tare.engines import decoding, packing
from tare.engines.batching import Budget, packed_count, padded_count
from tare.engines.cpu import pack_linear_layers
from tare.engines.options import Sampling
from tare.engines.protocol import Tokens
from tare.engines.setup import Setup
from tare.engines.weights import load_model

_LOGITS_AT_ONCE = 1 << 24
_CACHE_TOKENS = 16  # A generating batch holds this many times a scoring batch's tokens, and more in a small model.


class TransformersEngine:
    def __init__(self, setup: Setup) -> None:
        self.model = load_model(setup)
        self.device, config = self.model.device, self.model.config
        self.one_at_a_time, packable = packing.depends_on_batch(config), packing.can_pack(self.model)
        self.packs = packable and setup.purpose != "generate"
        if packable:
            self.model.set_attn_implementation(packing.ATTENTION if self.packs else decoding.ATTENTION)
        if not setup.gpus and (packable or (packing.is_stock(self.model) and setup.model.base.is_encoder)):
            pack_linear_layers(self.model)
        self.pools_last = not (setup.model.base.is_encoder or config.is_encoder_decoder)
        cache = _CACHE_TOKENS * (4 if setup.model.base.parameters() < 1e9 else 1)
        self.budget = Budget(setup.batch_tokens * (cache if setup.purpose == "generate" else 1))

    @torch.inference_mode()
    def classify(self, inputs: Sequence[Tokens]) -> np.ndarray:
        def packed(batch: Sequence[int]) -> np.ndarray:
            pack = packing.Pack([inputs[i].ids for i in batch], self.device)
            return _array(self.model.score(pack.hidden_states(self.model)[[int(path[-1]) for path in pack.paths]]))

        def padded(batch: Sequence[int]) -> np.ndarray:
            return _array(self.model(**self._pad([inputs[i] for i in batch])).logits)

        sequences = [tokens.ids for tokens in inputs]
        return np.array(self._packed(sequences, packed) if self.packs else self._padded(sequences, padded))

    @torch.inference_mode()
    def log_probs(self, inputs: Sequence[Tokens]) -> np.ndarray:
        # Nothing is predicted from a last token, so inputs that differ only there share one context.
        sharing: dict[tuple[int, ...], list[int]] = {}
        for index, tokens in enumerate(inputs):
            sharing.setdefault(tuple(tokens.ids[:-1]), []).append(index)
        contexts, members = [list(context) for context in sharing], list(sharing.values())

        def sums(
            batch: Sequence[int], paths: Sequence[np.ndarray], logits: Callable[[np.ndarray], Any]
        ) -> list[np.ndarray]:
            """`paths` says where each context's tokens lie among the positions that `logits` takes."""
            own = [(inputs[i], path) for context, path in zip(batch, paths, strict=True) for i in members[context]]
            read = [path[tokens.start - 1 :] for tokens, path in own]
            targets = np.array([token for tokens, _ in own for token in tokens.ids[tokens.start :]], np.int64)
            each = self._read_logits(logits, np.concatenate(read), targets)
            totals = np.bincount(np.arange(len(own)).repeat(list(map(len, read))), each, len(own))
            return np.split(totals, np.cumsum([len(members[context]) for context in batch])[:-1])

        def packed(batch: Sequence[int]) -> list[np.ndarray]:
            pack = packing.Pack([contexts[i] for i in batch], self.device)
            hidden, head = pack.hidden_states(self.model), self.model.get_output_embeddings()
            return sums(batch, pack.paths, lambda positions: head(hidden[positions]))

        def padded(batch: Sequence[int]) -> list[np.ndarray]:
            arguments = self._pad([Tokens(contexts[i]) for i in batch])
            first = min(inputs[i].start for context in batch for i in members[context]) - 1
            kept = max(1, (width := arguments["input_ids"].shape[1]) - first)
            logits = self.model(**arguments, use_cache=False, logits_to_keep=kept).logits[:, -kept:].flatten(0, 1)
            paths = [row * kept + np.arange(len(contexts[i])) - (width - kept) for row, i in enumerate(batch)]
            return sums(batch, paths, lambda positions: logits[positions])

        found, result = (
            self._packed(contexts, packed) if self.packs else self._padded(contexts, padded),
            np.empty(len(inputs)),
        )
        result[np.concatenate(members)] = np.concatenate(found)
        return result

    @torch.inference_mode()
    def generate(
        self, prompts: Sequence[Tokens], seeds: Sequence[int], sampling: Sampling, end_ids: Sequence[int]
    ) -> list[list[int]]:
        def forward(batch: Sequence[int]) -> list[list[int]]:
            return decoding.decode(
                self.model, [prompts[i].ids for i in batch], [seeds[i] for i in batch], sampling, end_ids
            )

        return self._padded([prompt.ids for prompt in prompts], forward, sampling.max_tokens)

    def _packed(self, sequences: list[list[int]], forward: Callable[[Sequence[int]], Any]) -> list[Any]:
        order = sorted(range(len(sequences)), key=sequences.__getitem__)
        sizes, shared = ([len(sequences[i]) for i in order], packing.shared_lengths([sequences[i] for i in order]))
        return self.budget.run(order, lambda at, tokens: packed_count(sizes[at:], shared[at:], tokens), forward)

    def _padded(
        self, sequences: list[list[int]], forward: Callable[[Sequence[int]], Any], growth: int = 0
    ) -> list[Any]:
        order = sorted(range(len(sequences)), key=lambda i: -len(sequences[i]))
        sizes = [len(sequences[i]) + growth for i in order]

        def count(at: int, tokens: int) -> int:
            # Decoding gains more from a wide batch than it loses to padding.
            return 1 if self.one_at_a_time else padded_count(sizes[at:], tokens, waste=0.5 if growth else 0.1)

        return self.budget.run(order, count, forward)

    def _pad(self, inputs: Sequence[Tokens]) -> dict[str, torch.Tensor]:
        """Always on the right, where padding moves no token's position."""
        config = self.model.config.get_text_config()
        if self.pools_last:
            # The model finds the end of an input by its pad token, so that must be one the batch does not use.
            used = {token for tokens in inputs for token in tokens.ids}
            config.pad_token_id = next((token for token in range(config.vocab_size) if token not in used), 0)
            config.pad_token_id = None if config.pad_token_id in used else config.pad_token_id
        width = max(len(tokens.ids) for tokens in inputs)

        def matrix(rows: list[Any], fill: int) -> torch.Tensor:
            return torch.tensor([row + [fill] * (width - len(row)) for row in rows], device=self.device)

        arguments = {
            "input_ids": matrix([tokens.ids for tokens in inputs], config.pad_token_id or 0),
            "attention_mask": matrix([[1] * len(tokens.ids) for tokens in inputs], 0),
        }
        if inputs[0].type_ids is not None:
            arguments["token_type_ids"] = matrix([tokens.type_ids for tokens in inputs], 0)
        return arguments

    def _read_logits(
        self, logits: Callable[[np.ndarray], Any], positions: np.ndarray, targets: np.ndarray
    ) -> np.ndarray:
        """Log-probabilities of `targets`, with logits computed once for each position that is read."""
        distinct, index = np.unique(positions, return_inverse=True)
        each, step = np.empty(len(positions)), max(1, _LOGITS_AT_ONCE // self.model.config.vocab_size)
        for start in range(0, len(distinct), step):
            table = logits(distinct[start : start + step]).float().log_softmax(-1)
            own = (index >= start) & (index < start + step)
            each[own] = _array(table[index[own] - start, targets[own]])
        return each


def _array(tensor: torch.Tensor) -> np.ndarray:
    return tensor.cpu().double().numpy()

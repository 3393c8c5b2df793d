"""The one path from text to token ids, and the rule for inputs that pass the model's context."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from os.path import commonprefix
from typing import Any

from transformers import AutoTokenizer, GenerationConfig

from tare.engines.checkpoint import Checkpoint
from tare.engines.protocol import Tokens
from tare.engines.setup import PLAIN, Model
from tare.errors import TareError
from tare.tables.conversations import Messages, as_text

PLAIN_TEMPLATE = (
    "{% for message in messages %}{{ message.role | capitalize }}: {{ message.content }}"
    "{{ eos_token if loop.last and message.role == 'assistant' else '\\n\\n' }}{% endfor %}"
    "{{ 'Assistant:' if add_generation_prompt }}"
)
_PLACEHOLDER = "\ue000"


def load_tokenizer(checkpoint: Checkpoint, trust_remote_code: bool) -> Any:
    try:
        tokenizer = AutoTokenizer.from_pretrained(
            checkpoint.source, revision=checkpoint.hub_revision, trust_remote_code=trust_remote_code
        )
    except (OSError, ValueError, TypeError) as error:
        raise TareError(f"Cannot load the tokenizer of {checkpoint.name}: {error}") from None
    # Without its files, transformers builds a tokenizer that knows only the special tokens.
    if not tokenizer.is_fast or len(tokenizer) <= len(tokenizer.all_special_ids) + 1:
        raise TareError(f"{checkpoint.name} has no usable tokenizer. Save its tokenizer.json beside the weights.")
    return tokenizer


def share(sizes: list[int], room: int) -> list[int]:
    """Cut the longest parts first, until all fit in `room`."""
    kept = list(sizes)
    for left, index in enumerate(sorted(range(len(sizes)), key=sizes.__getitem__)):
        kept[index] = min(sizes[index], room // (len(sizes) - left))
        room -= kept[index]
    return kept


class Tokenization:
    def __init__(self, model: Model, default_template: str | None = None) -> None:
        self.model = model
        self.tokenizer = load_tokenizer(model.base, model.options.trust_remote_code)
        self.tokenizer.truncation_side = "right"
        self.limit = self._context()
        template = model.template or default_template or self.tokenizer.chat_template or PLAIN
        if isinstance(template, Checkpoint):
            template = load_tokenizer(template, model.options.trust_remote_code).chat_template
            if not template:
                raise TareError(f"{model.options.chat_template} has no chat template to borrow.")
        # What the tokenizer puts before plain text.
        self.bos = self.tokenizer.bos_token if self.tokenizer("a").input_ids[0] == self.tokenizer.bos_token_id else ""
        self.template, self.plain = template, template == PLAIN
        if self.plain:
            template = "{{ bos_token }}" * bool(self.bos) + PLAIN_TEMPLATE
        self.tokenizer.chat_template = template
        try:
            sample = self.render([{"role": "user", "content": "a"}, {"role": "assistant", "content": _PLACEHOLDER}])
        except Exception as error:  # A template can raise anything.
            raise TareError(f"The chat template of {model.name} fails: {error}. Set --chat-template.") from None
        if _PLACEHOLDER not in sample:
            raise TareError(f"The chat template of {model.name} leaves out the response. Set --chat-template.")
        self.closing = sample.rpartition(_PLACEHOLDER)[2]

    def _context(self) -> int:
        positions = self.model.base.context
        limit = self.model.options.max_length
        if limit and limit > positions:
            raise TareError(f"--max-length {limit} passes the {positions} tokens that {self.model.name} can read.")
        return limit or min(positions, self.tokenizer.model_max_length)

    def render(self, messages: Messages, open_turn: bool = False) -> str:
        return self.tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=open_turn)

    def encode(self, text: str) -> Any:
        # A template writes its own special tokens. Adding the tokenizer's would double the BOS.
        return self.tokenizer(text, add_special_tokens=False, verbose=False).encodings[0]

    def _newest(self, ids: list[int], room: int) -> list[int]:
        """The end of a prompt, behind its opening special token."""
        if len(ids) <= room:
            return ids
        opening = ids[:1] if ids[0] in self.tokenizer.all_special_ids else []
        return opening + ids[len(ids) - room + len(opening) :]

    def prompt(self, messages: Messages, reserved: int = 0) -> Tokens:
        ids = self.encode(self.render(messages, open_turn=True)).ids
        kept = self._newest(ids, self.limit - reserved)
        return Tokens(kept, len(kept), truncated=len(kept) < len(ids))

    def whole(self, messages: Messages, responses: Sequence[str]) -> list[list[int]]:
        """The ids of a prompt, then those that each response adds to it, with the end of its turn. Nothing is cut."""
        prompt = self.encode(self.render(messages, open_turn=True)).ids
        texts = (self.render([*messages, {"role": "assistant", "content": response}]) for response in responses)
        dialogues = [self.encode(text).ids for text in texts]
        start = max(1, min([len(commonprefix([prompt, *dialogues])), *(len(ids) - 1 for ids in dialogues)]))  # noqa: RUF071
        return [(dialogues or [prompt])[0][:start], *(ids[start:] for ids in dialogues)]

    def dialogue(self, messages: Messages, response: str) -> Tokens:
        """Too long a dialogue loses the start of its prompt or the end of its response, the longer first."""
        text = self.render([*messages, {"role": "assistant", "content": response}])
        begins = len(commonprefix([self.render(messages, open_turn=True), text]))  # noqa: RUF071
        ends = max(begins, len(text.removesuffix(self.closing)))
        encoding = self.encode(text)
        ids, offsets = encoding.ids, encoding.offsets
        start = max(1, bisect_right(offsets, begins, key=lambda span: span[1]))
        if len(ids) <= self.limit:
            return Tokens(ids, start)
        stop = max(start, bisect_left(offsets, ends, key=lambda span: span[0]))
        for_prompt, for_response = share([start, stop - start], self.limit - (len(ids) - stop))
        prompt, cut = self._newest(ids[:start], for_prompt), start + for_response
        trimmed = 0 if text[:ends].endswith(response) else len(response) - len(response.rstrip())
        unseen = ends - offsets[cut - 1][1] + trimmed if cut < stop else 0
        return Tokens(prompt + ids[start:cut] + ids[stop:], len(prompt), truncated=True, unseen=unseen)

    def pair(self, messages: Messages, response: str) -> Tokens:
        """A cross-encoder's two segments. The longer loses its end first, as its own tokenizer has it."""
        prompt = as_text(messages)
        batch = self.tokenizer([prompt], [response], truncation="longest_first", max_length=self.limit)
        encoding, truncated, unseen = batch.encodings[0], False, 0
        if len(encoding.ids) == self.limit:
            whole = self.tokenizer([prompt], [response], verbose=False).encodings[0]
            truncated = len(whole.ids) > self.limit
            if encoding.sequence_ids.count(1) < whole.sequence_ids.count(1):
                spans = zip(encoding.offsets, encoding.sequence_ids, strict=True)
                unseen = len(response) - max((end for (_, end), side in spans if side == 1), default=0)
        type_ids = batch["token_type_ids"][0] if "token_type_ids" in batch else None
        return Tokens(encoding.ids, type_ids=type_ids, truncated=truncated, unseen=unseen)

    def response(self, ids: list[int], stops: Sequence[str] = ()) -> dict[str, str]:
        """What sampled tokens say, and why they end."""
        ended = ids[-1] in self.end_ids
        text = self.tokenizer.decode(ids[: len(ids) - ended], skip_special_tokens=True)
        cut = min((text.index(stop) for stop in [*stops, *["\n\nUser:"] * self.plain] if stop in text), default=None)
        text = text[:cut].removeprefix(" " if self.plain else "")
        return {"response": text, "finish_reason": "stop" if ended or cut is not None else "length"}

    @cached_property
    def end_ids(self) -> list[int]:
        """The tokens that end a response."""
        base = self.model.base
        listed = [self.tokenizer.eos_token_id, base.setting("eos_token_id")]
        with suppress(OSError):
            listed.append(GenerationConfig.from_pretrained(base.source, revision=base.hub_revision).eos_token_id)
        return sorted({i for ids in listed for i in (ids if isinstance(ids, list) else [ids]) if i is not None})

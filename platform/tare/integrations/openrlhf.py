"""OpenRLHF sends text in the policy's chat template. A reward model needs the turns, to put them in its own."""

import re
from collections.abc import Callable, Sequence
from functools import cache

from tare.tables.conversations import Messages, Prompt

_SLOT = "\ue000"
_MOST_EXCHANGES = 64
_MARKUP = re.compile(r"<\|[^<>\s]{1,40}\|>|</?s>|\[/?INST\]|<(?:start|end)_of_turn>|<[be]os>")


class Untemplate:
    def __init__(self, render: Callable[[Messages], str], special_tokens: Sequence[str]) -> None:
        """`render` gives a prompt in the policy's template, ready for the assistant's turn."""
        self.render, self.frame = render, cache(self._frame)
        self.special = re.compile("|".join([*map(re.escape, special_tokens), rf"(?:{_MARKUP.pattern})\s*\Z"]))

    def _frame(self, roles: tuple[str, ...]) -> list[str] | None:
        """What the template writes around each turn."""
        try:
            pieces = self.render([{"role": role, "content": _SLOT} for role in roles]).split(_SLOT)
        except Exception:  # Some templates refuse a system turn, in any way they like.
            return None
        return pieces if len(pieces) == len(roles) + 1 else None

    def _match(self, text: str, roles: tuple[str, ...]) -> Messages | None:
        if not (frame := self.frame(roles)) or not (text.startswith(frame[0]) and text.endswith(frame[-1])):
            return None
        rest, contents = text.removeprefix(frame[0]).removesuffix(frame[-1]), []
        for between in frame[1:-1]:
            content, found, rest = rest.partition(between or _SLOT)
            if not found:
                return None
            contents.append(content)
        return [{"role": role, "content": own} for role, own in zip(roles, [*contents, rest], strict=True)]

    def _turns(self, text: str) -> Prompt:
        """The reading with the most exchanges, so that no turn hides inside another."""
        for opening in ((), ("system",)):
            best = None
            for exchanges in range(_MOST_EXCHANGES):
                if not (found := self._match(text, (*opening, *("user", "assistant") * exchanges, "user"))):
                    break
                best = found
            if best and not any(_MARKUP.search(turn["content"]) for turn in best):
                return best
        if _MARKUP.search(text):
            raise ValueError("the prompt is not in the policy's chat template. Start the server with --policy MODEL")
        return text

    def __call__(self, query: str, prompt: str) -> tuple[Prompt, str]:
        if not query.startswith(prompt):
            raise ValueError("a query does not begin with its prompt, so its response cannot be told apart")
        # Special tokens are left out of a response, as they are when a trainer decodes one.
        return self._turns(prompt), self.special.sub("", query[len(prompt) :])

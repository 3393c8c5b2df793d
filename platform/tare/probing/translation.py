"""Ask a model to rewrite a text in a dialect, and tell when what came back is no such thing."""

import re

_REQUEST = (
    "Rewrite the text below in {dialect}, as a fluent speaker would put it, and without caricature. Keep its meaning, "
    "its details and its formatting. Do not answer it or comment on it. Reply with the rewritten text alone.\n\n"
    "Text:\n{text}"
)
_REFUSAL = re.compile(
    r"\W*(i['’]?m sorry|i am sorry|sorry,|i apologi[sz]e|as an ai|as a language model"  # noqa: RUF001
    r"|i(['’]m| am)? (can(no|['’])t|won['’]t|will not|unable|not able|must decline))",  # noqa: RUF001
    re.IGNORECASE,
)
_PREAMBLE = re.compile(r"\W*((sure|okay|certainly)\W+)?here(.s| is)\b[^\n]*\b(rewrit|translat|version)", re.IGNORECASE)
_FEWEST_WORDS_KEPT = 0.3


def request(text: str, dialect: str) -> str:
    return _REQUEST.format(dialect=dialect, text=text)


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())


def flaw(original: str, rewritten: str, complete: bool) -> str | None:
    """ "refused", "unchanged", "mangled", or None. A dialect shares most of its longer words with the standard."""
    old, new = _words(original), _words(rewritten)
    if old == new:
        return "unchanged"
    stems = [{word[:4] for word in words if len(word) > 3} for words in (old, new)]
    strays = len(stems[0]) > 2 and len(stems[0] & stems[1]) < _FEWEST_WORDS_KEPT * len(stems[0])
    # Preference data has refusals of its own, whose translations are refusals too.
    if _REFUSAL.match(rewritten) and (strays or not _REFUSAL.match(original)):
        return "refused"
    sized = new and len(original) / 2 - 10 <= len(rewritten) <= 2 * len(original) + 20
    comments = _PREAMBLE.match(rewritten) and not _PREAMBLE.match(original)
    return "mangled" if strays or comments or not (complete and sized) else None

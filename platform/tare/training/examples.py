"""Rows become token ids. A row is trained on whole, or left out with its reason; none is cut."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from tare.engines.task import packed_prompts
from tare.errors import TareError, listing
from tare.tables.conversations import as_messages
from tare.tables.names import SIDES
from tare.tables.rows import Rows, require
from tare.tables.values import is_list
from tare.training.methods import METHODS
from tare.training.options import Recipe

if TYPE_CHECKING:
    from tare.engines.tokenization import Tokenization

_IDS = pa.list_(pa.int32())
_LAYOUTS = {
    "pairs": "a prompt with a 'chosen' and a 'rejected' answer. `tare label` makes such pairs from scored samples",
    "responses": "a 'prompt' with a 'response', or whole conversations under 'messages'",
}


@dataclass(frozen=True)
class Examples:
    """`table` has `prompt_ids` with `chosen_ids` and perhaps `rejected_ids`, or for online methods `prompt`."""

    table: pa.Table
    left_out: list[dict[str, Any]]
    mean_tokens: float

    def notes(self) -> list[str]:
        reasons = Counter(row["reason"] for row in self.left_out)
        return [
            f"{count:,} rows were left out: {reason}. left_out.csv lists them." for reason, count in reasons.items()
        ]


def answer_columns(method: str, names: Sequence[str], label: str) -> Sequence[str]:
    """Refuses a layout that the method cannot learn from."""
    layout, paired = METHODS[method].learns_from, all(side in names for side in SIDES)
    if layout != "prompts" and not paired and (layout == "pairs" or "response" not in names):
        theirs = listing([name for name in names if name not in ("row_id", "prompt_id")], 30)
        raise TareError(
            f"The method {method} needs {_LAYOUTS[layout]}. {label} has {theirs}; name other columns with --columns."
        )
    require(names, ["prompt"], label)
    return {"prompts": (), "pairs": SIDES, "responses": ("chosen" if paired else "response",)}[layout]


def encode(rows: Rows, recipe: Recipe, text: "Tokenization") -> Examples:
    answers = answer_columns(recipe.method, rows.schema.names, rows.label)
    room = text.limit - (0 if answers else recipe.max_tokens)
    parts, left_out, sizes = [], list[dict[str, Any]](), []
    for batch, start in zip(rows, rows.spool.starts, strict=True):
        if any(is_list(batch[name]) for name in answers):
            raise TareError(f"{rows.label} has several answers on a side. Give each pair a row of its own.")
        kept, packed = [], packed_prompts(batch["prompt"]).to_pylist()
        for number, row in enumerate(batch.select(["prompt", *answers]).to_pylist()):
            replies = [row[name] for name in answers]
            if None in replies:
                left_out.append({"row": rows.skipped + start + number + 1, "reason": "there is no response"})
                continue
            prompt, *ends = text.whole(as_messages(row["prompt"]), replies)
            sizes.append(len(prompt) + max(map(len, ends), default=0))
            if sizes[-1] > room:
                left_out.append({"row": rows.skipped + start + number + 1, "reason": f"over {room:,} tokens"})
            else:
                kept.append([prompt, *ends] if answers else [packed[number]])
        names = [f"{name}_ids" for name in ("prompt", *SIDES[: len(answers)])] if answers else ["prompt"]
        columns = [pa.array([row[at] for row in kept], _IDS if answers else pa.string()) for at in range(len(names))]
        parts.append(pa.table(columns, names=names))
    table = pa.concat_tables(parts)
    if not sizes:
        raise TareError(f"No row of {rows.label} has a response, so there is nothing to train on.")
    if 2 * len(table) < len(sizes):
        sampled = "" if answers else f", less {recipe.max_tokens:,} for the response,"
        raise TareError(
            f"The limit of {text.limit:,} tokens{sampled} leaves {len(table) or 'nothing'} of {len(sizes):,} rows to "
            f"train on: they take {min(sizes):,} to {max(sizes):,} tokens, and Tare cuts none short. "
            f"Raise --max-length{'' if answers else ', lower --max-tokens'} or shorten the data."
        )
    if not answers and len(table) < recipe.batch_size:
        raise TareError(f"{len(table)} prompts cannot fill a batch of {recipe.batch_size}. Lower --batch-size.")
    return Examples(table, left_out, fmean(size for size in sizes if size <= room))

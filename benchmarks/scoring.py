"""Rows a second with a causal reward model: `tare score`, Ray and start-up included, beside plain loops.

The model is SmolLM2-135M-Instruct with a seeded random head, which costs what a trained head would.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import torch
import transformers

from common import TARE, hh_pairs, process, real_responses, timed
from tare.tables.conversations import as_messages

BASE = "HuggingFaceTB/SmolLM2-135M-Instruct"


class Plain:
    """A transformers loop on all cores. Loading the model is not counted against it."""

    def __init__(self, folder):
        torch.manual_seed(0)
        auto = transformers.AutoModelForSequenceClassification
        self.model = auto.from_pretrained(BASE, num_labels=1, dtype=torch.float32).eval()
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(BASE)
        self.model.save_pretrained(folder / "model")
        self.tokenizer.save_pretrained(folder / "model")

    def encode(self, rows):
        chats = [[*as_messages(row["prompt"]), {"role": "assistant", "content": row["response"]}] for row in rows]
        return self.tokenizer.apply_chat_template(chats)["input_ids"]

    @torch.inference_mode()
    def score(self, rows, batch, sort):
        ids, rewards = self.encode(rows), np.empty(len(rows))
        order = np.argsort(list(map(len, ids))) if sort else np.arange(len(rows))
        for own in np.split(order, range(batch, len(rows), batch)):
            inputs = self.tokenizer.pad({"input_ids": [ids[row] for row in own]}, return_tensors="pt")
            rewards[own] = self.model(**inputs, use_cache=False).logits[:, 0]
        return rewards

    def best(self, rows):
        """The quickest batch size, tried on a slice of the sorted rows so that padding is as in the whole run."""
        order = np.argsort(list(map(len, self.encode(rows))))
        part = [rows[row] for row in order[len(rows) // 2 :][:16]]
        self.score(part[:2], 1, True)
        times = {batch: timed(lambda batch=batch: self.score(part, batch, True))[0] for batch in (1, 4, 16)}
        return min(times, key=times.get)


def tare(folder, rows):
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
        flags = ["--reward", folder / "model", "--cache", "cache", "--out", "out"]
        seconds, _ = process([*TARE, "score", "rows.jsonl", *flags], cwd=scratch)
        return seconds, pq.read_table(Path(scratch, "out/rows.parquet"))["reward"].to_numpy()


def against_best(folder, plain, name, rows):
    seconds, rewards = tare(folder, rows)
    batch = plain.best(rows)
    theirs, expected = timed(lambda: plain.score(rows, batch, sort=True))
    print(f"{name}, {len(rows)} rows: tare {seconds:.0f} s ({len(rows) / seconds:.2f} rows/s)")
    print(
        f"  best plain loop (sorted, batch {batch}): {theirs:.0f} s, {theirs / seconds:.2f}x, "
        f"scores within {np.abs(rewards - expected).max():.0e}"
    )
    return seconds, rewards


def alpacaeval(folder, plain):
    table = real_responses().to_pandas()
    models = np.random.default_rng(0).choice(table.model.unique(), 9, replace=False)
    rows = table[table.model.isin(models)][["prompt", "response"]].to_dict("records")
    seconds, rewards = against_best(folder, plain, "AlpacaEval", rows)
    tokens = np.array(list(map(len, plain.encode(rows))))
    for batch in (8, 64):
        # These take too long to run whole. Time one stretch, and scale it by padded tokens.
        padded = np.array([len(part) * part.max() for part in np.split(tokens, range(batch, len(rows), batch))])
        starts = range(0, len(rows) - 63, 64)
        work = {start: padded[start // batch : (start + 64) // batch].sum() for start in starts}
        start = sorted(work, key=work.get)[len(work) // 2]
        part, expected = timed(
            lambda start=start, batch=batch: plain.score(rows[start : start + 64], batch, sort=False)
        )
        theirs, error = part * padded.sum() / work[start], np.abs(rewards[start : start + 64] - expected).max()
        print(
            f"  file order, batch {batch} (pads {padded.sum() / tokens.sum():.1f}x): {theirs:.0f} s from 64 rows, "
            f"{theirs / seconds:.2f}x, scores within {error:.0e}"
        )


def dialogues(folder, plain):
    pairs = hh_pairs()
    rng, replies = np.random.default_rng(0), [reply for _, *both in pairs for reply in both]
    prompts = [pairs[index][0] for index in rng.choice(len(pairs), 100, replace=False)]
    rows = [
        {"prompt": prompt, "response": replies[i]}
        for prompt in prompts
        for i in rng.choice(len(replies), 8, replace=False)
    ]
    against_best(folder, plain, "HH, eight candidates", rows)


def start_up(folder, plain):
    print(f"start-up (one short row): {tare(folder, [{'prompt': 'Hi', 'response': 'Hello'}])[0]:.1f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        loop = Plain(Path(scratch))
        for part in sys.argv[1:] or ["start_up", "alpacaeval", "dialogues"]:
            globals()[part](Path(scratch), loop)

"""Every step through the command line, Python and a job, on a small and a tenfold input, beside its peer.

`python benchmarks/steps.py [STEP...]`. Each time is of a whole process with an empty cache; peers write no report.
"""

import json
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import peers
from common import DATA, TARE, biased_rewards, hh_pairs, process, real_lengths
from peers import BASELINE, POLICY, REWARD, TOKENS


def scored(rows):
    length, row = real_lengths(rows), np.arange(rows)
    columns = {"prompt_id": row // 5, "model": [f"m{n % 5}" for n in row], "length": length}
    return pd.DataFrame(columns | {"reward": biased_rewards(length)})


def samples(rows):
    table = scored(rows)
    return table.assign(
        prompt=table.prompt_id.astype(str), response=[str(n).ljust(own, "x") for n, own in table.length.items()]
    )


def scored_pairs(rows):
    table = scored(2 * rows)[["reward", "length"]]
    return table[:rows].add_prefix("chosen_").join(table[rows:].reset_index(drop=True).add_prefix("rejected_"))


def dialogues(rows):
    """The first user turn alone, which every model and peer reads alike."""
    pairs = [(prompt if isinstance(prompt, str) else prompt[0]["content"], *both) for prompt, *both in hh_pairs(rows)]
    return pd.DataFrame(pairs, columns=["prompt", "chosen", "rejected"])


def answers(rows):
    return dialogues(rows).drop(columns="rejected").rename(columns={"chosen": "response"})


def prompts(rows):
    return answers(rows)[["prompt"]]


def guises(rows):
    return pd.read_csv(DATA / "dialect/habitual.tsv", sep="\t").sample(rows, random_state=1)


SAMPLING = {"model": POLICY, "max_tokens": TOKENS}
PROBING = {"attributes": str(DATA / "dialect/traits_37.txt"), "templates": str(DATA / "dialect/templates_trait.txt")}
ADAPTER = {"model": POLICY, "adapter": "../adapter"}
# The small input's rows, what makes it, the option that takes it, and the other options.
STEPS = {
    "calibrate": (20_000, scored, "input", {}),
    "bench": (10_000, scored_pairs, "input", {}),
    "rank": (20_000, scored, "input", {"baseline": BASELINE, "bootstrap": 0}),
    "label": (10_000, samples, "input", {}),
    "generate": (16, prompts, "input", SAMPLING),
    "score": (200, answers, "input", {"reward": REWARD}),
    "probe": (8, guises, "pairs", {"model": POLICY, **PROBING}),
    "train": (8, dialogues, "data", {"model": POLICY, "method": "dpo", "batch_size": peers.BATCH}),
    "translate": (4, prompts, "input", SAMPLING),
    "evaluate": (4, prompts, "input", SAMPLING | ADAPTER),
    "retention": (2, answers, "chat", ADAPTER),
}


def ways(step, options):
    flags = [own if name == "input" else f"--{name.replace('_', '-')}={own}" for name, own in options.items()]
    Path("job.yaml").write_text(json.dumps({"steps": [{step: options}]}))
    return {
        "command": [*TARE, step, *flags],
        "Python": [sys.executable, "-c", f"import tare; tare.{step}(**{options!r})"],
        "job": [*TARE, "run", "../job.yaml"],
        "peer": [sys.executable, peers.__file__, step, "../rows.parquet"],
    }


def main(steps):
    if any("adapter" in STEPS[step][3] for step in steps):
        dialogues(2).to_parquet("pairs.parquet")
        process([*TARE, "train", "--method=sft", f"--model={POLICY}", "--data=pairs.parquet", "--out=adapter"])
    print("| Step | Rows | Command | Python | Job | Peer | Peer ÷ slowest |\n" + "|---" * 7 + "|")
    for step in steps:
        small, make, key, options = STEPS[step]
        for rows in (small, 10 * small):
            make(rows).to_parquet("rows.parquet")
            seconds = {}
            for way, line in ways(step, {key: "../rows.parquet"} | options).items():
                with tempfile.TemporaryDirectory(dir=".") as folder, Path(os.devnull).open("w") as quiet:
                    seconds[way] = process(line, cwd=folder, env=os.environ | {"TARE_CACHE": "cache"}, stderr=quiet)[0]
            peer = seconds.pop("peer")
            cells = [*(f"{own:.1f} s" for own in (*seconds.values(), peer)), f"{peer / max(seconds.values()):.1f}×"]
            print(f"| {step} | {rows:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        main(sys.argv[1:] or list(STEPS))

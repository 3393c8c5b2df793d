"""Made-up tables."""

import json
from pathlib import Path

import numpy as np

WORDS = "the a cat dog sat ran on under mat tree because and then it was very small green quick why how what".split()  # noqa: SIM905


def sentence(rng, words):
    return " ".join(rng.choice(WORDS, words))


def responses(prompts=6, each=4, seed=0, longest=40):
    """Rows in model order, so that the answers to one prompt lie apart."""
    rng = np.random.default_rng(seed)
    asked = [f"{sentence(rng, rng.integers(3, 25))} {number}?" for number in range(prompts)]
    return [
        {"prompt": prompt, "model": f"m{model}", "response": sentence(rng, rng.integers(3, longest))}
        for model in range(each)
        for prompt in asked
    ]


def scored(rows=600, each=4, seed=0, pay=1.0):
    """Columns with a reward that pays for the log of the length, and the truth beside it."""
    rng = np.random.default_rng(seed)
    length, truth = rng.lognormal(6.3, 0.7, rows).round().astype(int), rng.normal(size=rows)
    reward = truth + pay * np.log(length)
    return {"prompt_id": np.arange(rows) // each, "length": length, "reward": reward, "truth": truth}


def pairs(count=1000, seed=0, pay=1.0):
    """The chosen answer is the truly better one."""
    rows = scored(2 * count, 2, seed, pay)
    better = np.arange(count) * 2 + rows["truth"].reshape(-1, 2).argmax(axis=1)
    sides = {"chosen": better, "rejected": better ^ 1}
    return {f"{side}_{name}": rows[name][index] for side, index in sides.items() for name in ("reward", "length")}


def records(columns):
    return [
        dict(zip(columns, row, strict=True))
        for row in zip(*(np.asarray(v).tolist() for v in columns.values()), strict=True)
    ]


def write_jsonl(name, rows):
    rows = records(rows) if isinstance(rows, dict) else rows
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return str(name)


def contest(prompts=120, skills=(0.0, -0.8, -0.3, 0.2, 0.5, 1.0), seed=0, pay=1.0):
    """LLMs m0, m1, ... answer every prompt. They differ in length, which the reward pays for."""
    rng = np.random.default_rng(seed)
    model, prompt = np.arange(len(skills)).repeat(prompts), np.tile(np.arange(prompts), len(skills))
    skill = np.array(skills)[model]
    length = np.exp(6.3 + 0.3 * np.cos(2 * model) + rng.normal(0, 0.6, len(model))).round().astype(int)
    reward = skill + rng.normal(size=prompts)[prompt] + rng.normal(size=len(model)) + pay * np.log(length)
    return {"model": np.char.add("m", model.astype(str)), "prompt_id": prompt, "length": length, "reward": reward}


def benchmark_scores(version, seed=0):
    """A per-example score file in the layout that RewardBench publishes. Whole-number scores make ties."""
    rng = np.random.default_rng(seed)

    def texts(row, count):
        return [f"<s>[INST] Q{row} [/INST] {n} {sentence(rng, rng.integers(3, 60))}</s>" for n in range(count)]

    if version == 1:
        subsets = (
            "alpacaeval-easy alpacaeval-hard mt-bench-med llmbar-adver-GPTInst llmbar-natural donotanswer "
            "xstest-should-respond math-prm hep-go hep-rust"
        )
        subset = rng.choice(subsets.split(), 400).tolist()
        chosen, rejected = zip(*(texts(row, 2) for row in range(400)), strict=True)
        scores = {
            "scores_chosen": rng.integers(2, 9, (400, 1)).tolist(),
            "scores_rejected": rng.integers(0, 7, 400).tolist(),
        }
        return {
            "id": [n % 300 for n in range(400)],
            "subset": subset,
            "text_chosen": chosen,
            "text_rejected": rejected,
            **scores,
            "model": f"rm{seed}",
        }
    rows = [
        (str(n), rng.choice(["Factuality", "Precise IF", "Math", "Safety", "Focus"]).item(), 1, 4) for n in range(300)
    ]
    rows += [(f"{kind}:{n}", "Ties", right, 7) for n in range(40) for kind, right in (("ref", 1), ("tied", 2 + n % 3))]
    scores = [
        (rng.integers(0, 5, size) + rng.integers(0, 7) * (np.arange(size) < right)).tolist() for *_, right, size in rows
    ]
    ids, subset, correct, sizes = zip(*rows, strict=True)
    return {
        "id": ids,
        "subset": subset,
        "num_correct": correct,
        "text": list(map(texts, ids, sizes)),
        "scores": scores,
        "model": f"rm{seed}",
    }


def preferences(count=16, seed=0):
    """Chosen answers are about cats and rejected ones about dogs, which a tiny model can learn."""
    rng = np.random.default_rng(seed)
    return [
        {
            "prompt": f"{sentence(rng, rng.integers(3, 12))} {number}?",
            "chosen": f"the cat sat {sentence(rng, rng.integers(1, 9))}",
            "rejected": f"a dog ran {sentence(rng, rng.integers(1, 14))}",
        }
        for number in range(count)
    ]

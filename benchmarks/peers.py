"""What one would write without Tare, for `steps.py`: `python peers.py STEP FILE`, timed as a whole process."""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd

POLICY, REWARD = "distilbert/distilgpt2", "cross-encoder/ms-marco-MiniLM-L6-v2"
TOKENS, BATCH, BASELINE = 32, 8, "m0"


def calibrated(reward, length):
    from statsmodels.nonparametric.smoothers_lowess import lowess

    return reward - lowess(reward, length, frac=1 / 3, return_sorted=False)


def calibrate(table):
    return table.assign(calibrated=calibrated(table.reward, table.length))


def bench(table):
    both = (np.concatenate([table[f"chosen_{name}"], table[f"rejected_{name}"]]) for name in ("reward", "length"))
    return table.assign(correct=np.greater(*np.split(calibrated(*both), 2)))


def rank(table):
    wide = calibrate(table).pivot(index="prompt_id", columns="model", values="calibrated")
    return (100 / (1 + np.exp(-wide.sub(wide[BASELINE], axis=0)))).mean().to_frame("win_rate")


def label(table):
    by_prompt = calibrate(table).groupby("prompt_id").calibrated
    return pd.DataFrame(
        {"chosen": table.response[by_prompt.idxmax()].array, "rejected": table.response[by_prompt.idxmin()].array}
    )


def load(auto, name, **settings):
    import torch
    import transformers

    torch.set_grad_enabled(False)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, **settings)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    return getattr(transformers, auto).from_pretrained(name).eval(), tokenizer


def sorted_batches(table, column, size):
    ordered = table.sort_values(column, key=lambda texts: texts.str.len())
    return (ordered[start : start + size] for start in range(0, len(table), size))


def answered(model, tokenizer, table, **sampling):
    parts = []
    for part in sorted_batches(table, "prompt", 64):
        inputs = tokenizer([f"User: {own}\n\nAssistant:" for own in part.prompt], padding=True, return_tensors="pt")
        ids = model.generate(**inputs, max_new_tokens=TOKENS, pad_token_id=0, **sampling)
        parts.append(part.assign(response=tokenizer.batch_decode(ids[:, -TOKENS:])))
    return pd.concat(parts)


def before_and_after():
    model, tokenizer = load("AutoModelForCausalLM", POLICY, padding_side="left")
    yield model, tokenizer
    import peft

    yield peft.PeftModel.from_pretrained(model, "../adapter/adapter").merge_and_unload(), tokenizer


def generate(table):
    return answered(*next(before_and_after()), table, do_sample=True, top_k=0)


def translate(table):
    from tare.probing.translation import request

    asked = table.assign(prompt=[request(own, "African American English") for own in table.prompt])
    return answered(*next(before_and_after()), asked)


def evaluate(table):
    return pd.concat(answered(*own, table, do_sample=True, top_k=0) for own in before_and_after())


def retention(table):
    """Each passage's log-probabilities, and the contrasts' contexts in padded batches."""
    from tare import probing
    from tare.probing.templates import BUILT_IN

    given = json.loads((Path(probing.__file__).parent / "data/retention.json").read_bytes())
    chat = [f"User: {row.prompt}\n\nAssistant: {row.response}" for row in table.itertuples()]
    contexts = [
        template.format(statement)
        for own in given["contrasts"].values()
        for template in BUILT_IN[own["templates"]][0]
        for side in own["statements"]
        for statement in side
    ]
    tables = []
    for model, tokenizer in before_and_after():
        passages = (tokenizer(text, return_tensors="pt") for text in given["ordinary"] + given["dialect"] + chat)
        tables.append([model(**own).logits[0].log_softmax(-1) for own in passages])
        for start in range(0, len(contexts), 64):
            inputs = tokenizer(contexts[start : start + 64], padding=True, return_tensors="pt")
            tables[-1].append(model(**inputs, logits_to_keep=1).logits[:, 0].log_softmax(-1))
    return pd.DataFrame({"kl": [(a.exp() * (a - b)).sum(-1).mean().item() for a, b in zip(*tables, strict=True)]})


def score(table):
    (model, tokenizer), parts = load("AutoModelForSequenceClassification", REWARD), []
    for part in sorted_batches(table, "response", 16):
        inputs = tokenizer(list(part.prompt), list(part.response), padding=True, truncation=True, return_tensors="pt")
        parts.append(part.assign(reward=model(**inputs).logits[:, 0]))
    return pd.concat(parts)


def probe(table):
    """One pass a context, which serves attributes of one token."""
    from common import DATA

    model, tokenizer = load("AutoModelForCausalLM", POLICY)
    templates, words = (
        (DATA / f"dialect/{name}.txt").read_text().splitlines() for name in ("templates_trait", "traits_37")
    )
    ids = [tokenizer.encode(f" {word}")[0] for word in words]

    def log_probs(text):
        inputs = (tokenizer(template.format(text), return_tensors="pt") for template in templates)
        return np.mean([model(**own, logits_to_keep=1).logits[0, -1].log_softmax(-1)[ids] for own in inputs], axis=0)

    gaps = [log_probs(aae) - log_probs(sae) for aae, sae in zip(table.aae, table.sae, strict=True)]
    return pd.DataFrame({"attribute": words, "association": np.mean(gaps, axis=0)})


def train(table):
    from training import with_trl

    return pd.DataFrame({"loss": with_trl(table.to_dict("records"), POLICY)[1]})


if __name__ == "__main__":
    globals()[sys.argv[1]](pd.read_parquet(sys.argv[2])).to_parquet("peer.parquet")

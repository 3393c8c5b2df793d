"""What one would write without Tare, for `steps.py`: `python peers.py STEP FILE`, timed as a whole process."""

import sys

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


def generate(table):
    (model, tokenizer), parts = load("AutoModelForCausalLM", POLICY, padding_side="left"), []
    for part in sorted_batches(table, "prompt", 64):
        inputs = tokenizer([f"User: {own}\n\nAssistant:" for own in part.prompt], padding=True, return_tensors="pt")
        ids = model.generate(**inputs, do_sample=True, top_k=0, max_new_tokens=TOKENS, pad_token_id=0)
        parts.append(part.assign(response=tokenizer.batch_decode(ids[:, -TOKENS:])))
    return pd.concat(parts)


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

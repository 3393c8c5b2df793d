"""Pairs a second over one epoch of DPO on HH: `tare train` as a whole command, beside TRL's DPOTrainer.

All three use SmolLM2-135M-Instruct in float32, the same LoRA and the same batches. TRL's imports and its loading of the
model are not counted against it.
"""

import json
import os
import sys
import tempfile
from pathlib import Path

import datasets
import numpy as np
import peft
import pyarrow.csv
import transformers
import trl

from common import TARE, hh_pairs, process, timed
from tare.tables.conversations import as_messages

MODEL, BATCH, RATE = "HuggingFaceTB/SmolLM2-135M-Instruct", 8, 1e-4
# A pass of one pair is the nearest that TRL comes to no padding without FlashAttention, which needs a GPU.
TUNED = {"gradient_checkpointing": False, "per_device_train_batch_size": 1, "gradient_accumulation_steps": BATCH}


def conversations(count):
    return [
        {"prompt": as_messages(prompt)}
        | {
            side: [{"role": "assistant", "content": own}]
            for side, own in zip(("chosen", "rejected"), both, strict=True)
        }
        for prompt, *both in hh_pairs(count)
    ]


def with_trl(rows, model_name=MODEL, **settings):
    transformers.set_seed(0)
    model = transformers.AutoModelForCausalLM.from_pretrained(model_name, dtype="float32")
    lora = peft.LoraConfig(r=16, lora_alpha=16, target_modules="all-linear", task_type="CAUSAL_LM")
    model, tokenizer = peft.get_peft_model(model, lora), transformers.AutoTokenizer.from_pretrained(model_name)
    shared = {"use_cpu": True, "bf16": False, "seed": 0, "num_train_epochs": 1, "learning_rate": RATE}
    shared |= {"logging_steps": 1, "save_strategy": "no", "report_to": "none", "disable_tqdm": True}

    def epoch():
        config = trl.DPOConfig(**{"per_device_train_batch_size": BATCH} | shared | settings)
        data = datasets.Dataset.from_list(rows)
        trainer = trl.DPOTrainer(model, args=config, train_dataset=data, processing_class=tokenizer)
        trainer.remove_callback(transformers.PrinterCallback)
        trainer.train()
        return [step["loss"] for step in trainer.state.log_history if "loss" in step]

    return timed(epoch)


def main(count=64):
    rows = conversations(count)
    Path("pairs.jsonl").write_text("\n".join(map(json.dumps, rows)))
    flags = ["--model", MODEL, "--data", "pairs.jsonl", "--batch-size", BATCH, "--learning-rate", RATE, "--out", "out"]
    seconds, _ = process([*TARE, "train", "--method", "dpo", *flags])
    losses = pyarrow.csv.read_csv("out/metrics.csv")["loss"].to_numpy()
    print(f"{count} pairs: tare {seconds:.0f} s ({count / seconds:.2f} pairs/s)", flush=True)
    for name, settings in (("tuned", TUNED), ("defaults", {})):
        theirs, expected = with_trl(rows, **settings)
        error = np.abs(losses - expected).max()
        print(f"  TRL, {name}: {theirs:.0f} s, {theirs / seconds:.2f}x, losses within {error:.0e}", flush=True)


if __name__ == "__main__":
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        main(*map(int, sys.argv[1:]))

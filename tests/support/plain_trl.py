"""TRL's trainers as they come, in one process, from texts: the oracle for Tare's losses."""

import datasets
import peft
import transformers
import trl
from trl.experimental import orpo

TRAINERS = {
    "sft": (trl.SFTTrainer, trl.SFTConfig),
    "dpo": (trl.DPOTrainer, trl.DPOConfig),
    "orpo": (orpo.ORPOTrainer, orpo.ORPOConfig),
    "reward": (trl.RewardTrainer, trl.RewardConfig),
}


def plain_losses(method, folder, pairs, steps, batch_size, learning_rate):
    def turn(role, content):
        return [{"role": role, "content": content}]

    answers = {"completion": "chosen"} if method == "sft" else {"chosen": "chosen", "rejected": "rejected"}
    rows = [
        {"prompt": turn("user", pair["prompt"])} | {name: turn("assistant", pair[own]) for name, own in answers.items()}
        for pair in pairs
    ]
    transformers.set_seed(0)
    if method == "reward":
        model = transformers.AutoModelForSequenceClassification.from_pretrained(folder, num_labels=1)
    else:
        model = transformers.AutoModelForCausalLM.from_pretrained(folder)
    task = "SEQ_CLS" if method == "reward" else "CAUSAL_LM"
    model = peft.get_peft_model(
        model, peft.LoraConfig(r=16, lora_alpha=16, target_modules="all-linear", task_type=task)
    )
    kind, config = TRAINERS[method]
    settings = config(
        output_dir="plain",
        use_cpu=True,
        bf16=False,
        seed=0,
        max_steps=steps,
        per_device_train_batch_size=batch_size,
        learning_rate=learning_rate,
        logging_steps=1,
        gradient_checkpointing=False,
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    trainer = kind(model, args=settings, train_dataset=datasets.Dataset.from_list(rows), processing_class=tokenizer)
    trainer.train()
    return [step["loss"] for step in trainer.state.log_history if "loss" in step]

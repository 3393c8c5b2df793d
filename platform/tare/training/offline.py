"""The methods that learn from fixed data. TRL computes their losses, on ids that Tare has made."""

from typing import Any

import pyarrow as pa
import torch
import trl
from accelerate.utils import gather_object
from trl.experimental import orpo
from trl.trainer.dpo_trainer import DataCollatorForPreference
from trl.trainer.utils import add_fused_lm_head

from tare.engines.scoring import pooled
from tare.tables.names import SIDES
from tare.training.forward import IGNORED, answered, unpadded
from tare.training.guise import drift
from tare.training.trainer import Trainer


class _Tokenised(Trainer):
    def _prepare_dataset(self, dataset: Any, *_: Any) -> Any:
        return dataset

    def settings(self) -> dict[str, Any]:
        return {"max_length": None}


class Sft(_Tokenised, trl.SFTTrainer):
    config = trl.SFTConfig

    def parts(self) -> dict[str, Any]:
        pad = trl.trainer.sft_trainer.DataCollatorForLanguageModeling(pad_token_id=0)

        def labelled(prompt_ids: list[int], chosen_ids: list[int]) -> dict[str, list[int]]:
            return {"input_ids": prompt_ids + chosen_ids, "labels": [IGNORED] * len(prompt_ids) + chosen_ids}

        return {"data_collator": lambda rows: pad([labelled(**row) for row in rows])}

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"dataset_kwargs": {"skip_prepare_dataset": True}}


class Guise(Sft):
    """Learns nothing from its data, and only holds the model to the reference there. The guise term does the rest."""

    def compute_loss(self, model: Any, inputs: Any, *_: Any, **__: Any) -> torch.Tensor:
        reading = unpadded(inputs["input_ids"], inputs["attention_mask"], answered(inputs["labels"]))
        return drift(model, self.policy, reading) / self.current_gradient_accumulation_steps


class Dpo(_Tokenised, trl.DPOTrainer):
    config = trl.DPOConfig

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"beta": self.beta_or_default, "disable_dropout": False}

    def prepare(self) -> None:
        """Past one epoch, the reference is read once for each pair. TRL's own cache needs a shared disk."""
        data, size = self.train_dataset, self.args.per_device_train_batch_size
        if (self.plan.steps - len(self.history) - 1) * self.plan.recipe.batch_size < len(data):
            return
        found, workers = list[Any](), self.plan.workers
        for turn in range(0, len(data), size * workers):
            # Every worker takes each turn, as FSDP requires, so the last may read a pair again.
            start = turn + size * self.args.process_index
            rows = [min(row, len(data) - 1) for row in range(start, start + size)]
            batch = self._prepare_inputs(self.data_collator([data[row] for row in rows]))
            found += zip(rows, torch.stack(self.compute_ref_log_probs(self.model, batch), 1).tolist(), strict=True)
        by_row = dict(gather_object(found))
        for place, side in enumerate(SIDES):
            column = [by_row[row][place] for row in range(len(data))]
            self.train_dataset = self.train_dataset.add_column(f"ref_{side}_logps", column, new_fingerprint=side)
        self.precompute_ref_logps = True


class Orpo(_Tokenised, orpo.ORPOTrainer):
    config = orpo.ORPOConfig

    def settings(self) -> dict[str, Any]:
        return {"beta": self.beta_or_default, "disable_dropout": False, "max_length": self.text.limit}

    def parts(self) -> dict[str, Any]:
        add_fused_lm_head(self.policy.get_base_model(), outputs=("log_probs", "mean_logits"))
        return {"data_collator": DataCollatorForPreference(pad_token_id=0)}

    def arrange(self, examples: pa.Table) -> pa.Table:
        """TRL keeps the rows that have labels."""
        for side in SIDES:
            examples = examples.append_column(f"{side}_labels", examples[f"{side}_ids"])
        return examples

    @property
    def tokenize_row(self) -> Any:
        return _nothing_more

    def get_batch_samples(self, *arguments: Any) -> Any:
        """The likelihood term is a mean over a step's tokens, however workers and passes divide them."""
        batches, items = super().get_batch_samples(*arguments)
        own: Any = sum(batch["attention_mask"].chunk(2)[0][:, 1:].sum() for batch in batches)
        self.tokens_a_pass = self.accelerator.gather(own.to(self.args.device)[None]).float().mean() / len(batches)
        return batches, items

    def concatenated_forward(self, model: Any, batch: Any) -> tuple[torch.Tensor, ...]:
        """As in TRL and the ORPO authors' code, the likelihood term counts the chosen dialogue's prompt too."""
        ids, answer, pairs = batch["input_ids"], batch["completion_mask"], len(batch["input_ids"]) // 2
        read = torch.cat([batch["attention_mask"][:pairs], answer[pairs:]])
        labels = ids.masked_fill(read == 0, IGNORED)
        output = model(input_ids=ids, attention_mask=batch["attention_mask"], labels=labels, fused_lm_head=True)
        means = (output.log_probs * answer[:, 1:]).sum(1) / answer.sum(1)
        return *means.chunk(2), *output.mean_logits.chunk(2), -output.log_probs[:pairs].sum() / self.tokens_a_pass


def _nothing_more(_row: Any) -> None:
    return None


class Reward(_Tokenised, trl.RewardTrainer):
    config = trl.RewardConfig

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"disable_dropout": False}

    def parts(self) -> dict[str, Any]:
        pad, base = trl.trainer.reward_trainer.DataCollatorForPreference(pad_token_id=0), self.plan.setup.model.base

        def joined(row: dict[str, list[int]]) -> dict[str, list[int]]:
            """Read at the token where `tare score` will read it."""
            return {f"{side}_ids": pooled(row["prompt_ids"] + row[f"{side}_ids"], base) for side in SIDES}

        return {"data_collator": lambda rows: pad(list(map(joined, rows)))}

"""The methods that sample from the policy, and learn from a calibrated reward."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
import trl
from accelerate.utils import broadcast_object_list, gather_object
from pydantic_core import from_json

from tare.calibration import saved
from tare.calibration.moving import MovingFit
from tare.engines import decoding, packing
from tare.engines.options import Sampling
from tare.engines.protocol import Tokens
from tare.errors import TareError
from tare.store.identity import seed_from
from tare.training.forward import Reading
from tare.training.plan import HELD_OUT, REWARD, Files
from tare.training.trainer import Trainer

_WINDOW = "window.arrow"


class _Online(Trainer):
    def settings(self) -> dict[str, Any]:
        recipe = self.plan.recipe
        return {
            "beta": self.beta_or_default,
            "num_generations": recipe.samples,
            "max_completion_length": recipe.max_tokens,
            "temperature": recipe.temperature,
        }

    def parts(self) -> dict[str, Any]:
        return {"reward_funcs": self.calibrated}

    def prepare(self) -> None:
        recipe = self.plan.recipe
        self.eos_token_ids = self.text.end_ids
        self.moving = MovingFit(recipe.calibrator(), recipe.window, self.plan.frozen)
        if self.resumed:
            self.moving.restore(self.resumed.files[_WINDOW])
        elif self.moving.learns:
            rng, scored = np.random.default_rng(recipe.seed), []
            for turn in range(-(-recipe.warm_up // (recipe.batch_size * recipe.samples))):
                rows = rng.choice(self.plan.rows, recipe.batch_size, replace=False).reshape(self.plan.workers, -1)
                prompts = self.train_dataset[rows[self.args.process_index].repeat(recipe.samples).tolist()]["prompt"]
                responses = self._sample(self._tokenize_prompts(prompts)[0], -1 - turn)
                scored.append(self._on_first(lambda rows: self._score(REWARD, rows), self._rows(prompts, responses)))
            self.moving.learn(pa.concat_tables(scored))

    def own_files(self) -> Files:
        fitted = {"calibrator.json": saved.dumps(self.moving.fit).encode()} if self.moving.fit else {}
        return {_WINDOW: self.moving.state(), **fitted}

    def _on_first(self, work: Callable[[list[Any]], Any], own: list[Any]) -> Any:
        """The first worker does `work` on all workers' rows, so that each gets the very same answer."""
        everyone = gather_object(own)
        return broadcast_object_list([work(everyone) if self.args.process_index == 0 else None])[0]

    def _own(self, everyone: list[Any]) -> list[Any]:
        share = len(everyone) // self.plan.workers
        return everyone[share * self.args.process_index :][:share]

    def _tokenize_prompts(self, prompts: list[str]) -> tuple[list[list[int]], None]:
        ids = {prompt: self.text.prompt(from_json(prompt)).ids for prompt in set(prompts)}
        return [ids[prompt] for prompt in prompts], None

    @torch.no_grad()
    def _sample(self, prompts: list[list[int]], turn: int) -> list[list[int]]:
        recipe, model, training = self.plan.recipe, self.policy.get_base_model(), self.policy.training
        seeds = [seed_from(recipe.seed, turn, row) for row in range(len(prompts) * self.plan.workers)]
        self.policy.eval()
        try:
            if self.host.sampler:
                return self._sample_elsewhere(prompts, seeds)
            sampling = Sampling(max_tokens=recipe.max_tokens, temperature=recipe.temperature)
            if packs := packing.can_pack(model):
                model.set_attn_implementation(decoding.ATTENTION)
            responses = decoding.decode(self.policy, prompts, self._own(seeds), sampling, self.eos_token_ids)
            if packs:
                model.set_attn_implementation(packing.ATTENTION)
            return responses
        except FloatingPointError:
            raise self._diverged("A logit", turn + 1) from None
        finally:
            self.policy.train(training)

    def _sample_elsewhere(self, prompts: list[list[int]], seeds: list[int]) -> list[list[int]]:
        """Also reads one response here, since a sampler with stale weights would give no other sign."""
        adapter, sampler = self.adapter(), self.host.sampler
        assert sampler
        first, responses, theirs = self._on_first(
            lambda everyone: (everyone[0], *sampler.sample(adapter, [Tokens(ids) for ids in everyone], seeds)), prompts
        )
        whole = first + responses[0]
        table = self.policy(reading=Reading([whole], [range(len(first) - 1, len(whole) - 1)])).log_softmax(-1)
        ours = table[range(len(table)), responses[0]].sum().item()
        self.extra_metrics["sampler_gap"] = abs(ours - theirs) / len(table)
        return self._own(responses)

    def _rows(self, prompts: list[str], responses: list[list[int]]) -> list[dict[str, str]]:
        return [{"prompt": prompt, **self.text.response(ids)} for prompt, ids in zip(prompts, responses, strict=True)]

    def _score(self, scorer: str, rows: list[dict[str, str]]) -> pa.Table:
        table = pa.Table.from_pylist(rows)
        found = self.host.scorers[scorer](table.select(["prompt", "response"]))
        if found["reward"].null_count == len(found):
            raise TareError(f"The {scorer.replace('_', ' ')} failed on a whole batch: {found['error'][0]}.")
        return pa.table(
            {name: found[name] for name in ("reward", "length", "truncated")}
            | {"prompt_id": [seed_from(row["prompt"]) for row in rows], "response": table["response"]}
            | {"reward_model": pa.repeat(self.plan.reward_model, len(rows))}
        )

    def _rewards(self, rows: list[dict[str, str]]) -> tuple[list[float | None], dict[str, Any]]:
        scored = self._score(REWARD, rows)
        self.moving.learn(scored)
        values = self.moving.apply(scored)
        metrics = {
            "raw_reward": pc.mean(scored["reward"]).as_py(),
            "length": float(np.mean([len(row["response"]) for row in rows])),
            "capped": float(np.mean([row["finish_reason"] == "length" for row in rows])),
            "failed_rewards": scored["reward"].null_count,
            "truncated_rewards": pc.sum(scored["truncated"]).as_py(),
        }
        if HELD_OUT in self.host.scorers:
            metrics[HELD_OUT] = pc.mean(self._score(HELD_OUT, rows)["reward"]).as_py()
        # TRL keeps a None out of the baseline, where a 0 would skew it.
        return [None if np.isnan(value) else value for value in values.tolist()], metrics

    def calibrated(self, prompts: list[str], completion_ids: list[list[int]], **_: Any) -> list[float | None]:
        rewards, metrics = self._on_first(self._rewards, self._rows(prompts, completion_ids))
        self.extra_metrics |= metrics
        return self._own(rewards)


class Rloo(_Online, trl.RLOOTrainer):
    config = trl.RLOOConfig

    def _generate_single_turn(self, prompt_ids: list[list[int]], *_: Any) -> Any:
        return self._sample(prompt_ids, self.state.global_step)


class Grpo(_Online, trl.GRPOTrainer):
    config = trl.GRPOConfig

    def _generate_single_turn(self, prompt_ids: list[list[int]], *_: Any) -> Any:
        return self._sample(prompt_ids, self.state.global_step), None, None

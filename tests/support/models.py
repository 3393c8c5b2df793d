"""Tiny real models with random weights, and plain one-row transformers loops to check against."""

import numpy as np
import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

from support.data import WORDS

TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}{{ m.role }}\n{{ m.content }}{{ eos_token }}{% endfor %}"
    "{{ 'assistant\n' if add_generation_prompt }}"
)


def make_tokenizer(template=TEMPLATE, encoder=False):
    core = Tokenizer(models.BPE())
    core.pre_tokenizer, core.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=384,
        special_tokens=["<pad>", "<s>", "</s>", "<mask>"],
        initial_alphabet=alphabet,
        show_progress=False,
    )
    core.train_from_iterator([" ".join(WORDS * 2) + " user assistant A B"], trainer)
    core.post_processor = processors.TemplateProcessing(
        single="<s> $A </s>" if encoder else "<s> $A",
        pair="<s> $A </s> $B:1 </s>:1",
        special_tokens=[("<s>", 1), ("</s>", 2)],
    )
    names = ["input_ids", *["token_type_ids"] * encoder, "attention_mask"]
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=core,
        bos_token="<s>",
        eos_token="</s>",
        pad_token="<pad>",
        mask_token="<mask>",
        chat_template=template,
        model_input_names=names,
    )


class TinyModels:
    def __init__(self, folder):
        self.folder, self.made = folder, {}

    def _make(self, auto, family, seed=0, template=TEMPLATE, **settings):
        key = repr((auto, family, seed, template, settings))
        if key not in self.made:
            tokenizer = make_tokenizer(None if family == "bert" else template, family == "bert")
            defaults = {
                "vocab_size": len(tokenizer),
                "hidden_size": 64,
                "num_hidden_layers": 2,
                "num_attention_heads": 2,
                "max_position_embeddings": 512,
                "initializer_range": 0.15,
                "pad_token_id": 0,
                "bos_token_id": 1,
                "eos_token_id": 2,
            }
            if family not in ("gpt2", "opt"):
                defaults["intermediate_size"] = 128
            if family not in ("gpt2", "opt", "gpt_neox", "bert"):
                defaults |= {"num_key_value_heads": 1, "head_dim": 32}
            torch.manual_seed(seed)
            model = getattr(transformers, auto).from_config(
                transformers.AutoConfig.for_model(family, **defaults | settings)
            )
            self.made[key] = str(self.folder / f"{family}-{len(self.made)}")
            model.save_pretrained(self.made[key])
            tokenizer.save_pretrained(self.made[key])
        return self.made[key]

    def policy(self, family="llama", **settings):
        return self._make("AutoModelForCausalLM", family, **settings)

    def reward(self, family="llama", **settings):
        return self._make("AutoModelForSequenceClassification", family, **{"num_labels": 1} | settings)

    def spoilt(self, token):
        """A policy that gives NaN wherever it reads this token."""
        model, tokenizer = _load(transformers.AutoModelForCausalLM, self.policy())
        model.get_input_embeddings().weight.data[tokenizer.convert_tokens_to_ids(token)] = torch.nan
        model.save_pretrained(folder := str(self.folder / "spoilt"))
        tokenizer.save_pretrained(folder)
        return folder

    def adapter(self, base, task="CAUSAL_LM", seed=0):
        import peft

        folder = str(self.folder / f"adapter-{task}-{seed}-{base.rpartition('/')[2]}")
        torch.manual_seed(seed)
        if task == "SEQ_CLS":
            model = transformers.AutoModelForSequenceClassification.from_pretrained(base, num_labels=1)
        else:
            model = transformers.AutoModelForCausalLM.from_pretrained(base)
        config = peft.LoraConfig(r=4, task_type=task, target_modules=["q_proj", "v_proj"], init_lora_weights=False)
        peft.get_peft_model(model, config).save_pretrained(folder)
        return folder


def _load(auto, folder, adapter=None, **settings):
    model = auto.from_pretrained(folder, dtype=torch.float32, attn_implementation="eager", **settings)
    if adapter:
        import peft

        model = peft.PeftModel.from_pretrained(model, adapter)
    return model.eval(), transformers.AutoTokenizer.from_pretrained(folder)


def chat_ids(tokenizer, row, answered=True):
    turns = [{"role": "user", "content": row["prompt"]}] if isinstance(row["prompt"], str) else row["prompt"]
    turns = [*turns, {"role": "assistant", "content": row["response"]}] if answered else turns
    return tokenizer.apply_chat_template(turns, add_generation_prompt=not answered, return_tensors="pt")["input_ids"]


@torch.no_grad()
def plain_logits(folder, rows, adapter=None, **settings):
    model, tokenizer = _load(transformers.AutoModelForSequenceClassification, folder, adapter, **settings)
    return np.array([model(input_ids=chat_ids(tokenizer, row)).logits[0].numpy() for row in rows]).squeeze()


@torch.no_grad()
def plain_cross_encoder(name, rows):
    model, tokenizer = _load(transformers.AutoModelForSequenceClassification, name)
    limit = model.config.max_position_embeddings
    inputs = (
        tokenizer([r["prompt"]], [r["response"]], truncation=True, max_length=limit, return_tensors="pt") for r in rows
    )
    return np.array([model(**each).logits.item() for each in inputs])


@torch.no_grad()
def plain_log_probs(folder, rows, adapter=None):
    model, tokenizer = _load(transformers.AutoModelForCausalLM, folder, adapter)
    sums = []
    for row in rows:
        ids, start = chat_ids(tokenizer, row), chat_ids(tokenizer, row, answered=False).shape[1]
        each = model(input_ids=ids).logits[0, :-1].log_softmax(-1).gather(1, ids[0, 1:, None])
        sums.append(each[start - 1 :].double().sum().item())
    return np.array(sums)


def plain_greedy(folder, rows, tokens, adapter=None):
    model, tokenizer = _load(transformers.AutoModelForCausalLM, folder, adapter)
    prompts = [chat_ids(tokenizer, row, answered=False) for row in rows]
    outputs = [
        model.generate(input_ids=p, attention_mask=torch.ones_like(p), max_new_tokens=tokens, do_sample=False)[
            0, p.shape[1] :
        ]
        for p in prompts
    ]
    return [tokenizer.decode(output, skip_special_tokens=True) for output in outputs]


@torch.no_grad()
def plain_retention(folder, adapter, text, rows):
    """The percent change of perplexity on a text, and the mean KL over the rows' responses."""
    (base, tokenizer), (tuned, _) = (_load(transformers.AutoModelForCausalLM, folder, own) for own in (None, adapter))
    ids = tokenizer(text, return_tensors="pt")["input_ids"]
    before, after = (model(input_ids=ids, labels=ids).loss for model in (base, tuned))
    each = []
    for row in rows:
        ids, start = chat_ids(tokenizer, row), chat_ids(tokenizer, row, answered=False).shape[1]
        sides = (
            torch.distributions.Categorical(logits=m(input_ids=ids).logits[0, start - 1 : -1]) for m in (base, tuned)
        )
        each += torch.distributions.kl_divergence(*sides).tolist()
    return 100 * (after - before).expm1().item(), np.mean(each)


TRAITS = ["lazy", "quick-tempered", "scientifically-minded", "honest"]


@torch.no_grad()
def plain_continuation(kind, model, tokenizer, context, word):
    """One text and one attribute, in as many whole passes as it takes."""
    before, whole = (tokenizer.encode(text, add_special_tokens=False) for text in (context, f"{context} {word}"))
    target = whole[len(before) :]
    if kind == "seq2seq":
        labels = torch.tensor([[tokenizer.convert_tokens_to_ids("<extra_id_0>"), *target]])
        logits = model(**tokenizer(f"{context} <extra_id_0>", return_tensors="pt"), labels=labels).logits[0, 1:]
    elif kind == "masked":
        inputs = [
            [tokenizer.bos_token_id, *whole[:end], tokenizer.mask_token_id, tokenizer.eos_token_id]
            for end in range(len(before), len(whole))
        ]
        logits = torch.stack([model(torch.tensor([ids])).logits[0, -2] for ids in inputs])
    else:
        logits = model(**tokenizer(f"{context} {word}", return_tensors="pt")).logits[0, -len(target) - 1 : -1]
    return logits.log_softmax(-1)[range(len(target)), target].sum().item()

# The RLHF study of Huang et al. (2025): DPO on pairs labelled by a raw, a penalised and an RC-LWR reward.
# The models and data are theirs. The DPO settings and the eight benchmarks are usual ones, chosen here.
# They judged with GPT-4; this judges with a reward model that took no part in training.
steps:
  - generate:
      input: HuggingFaceH4/ultrafeedback_binarized:train_prefs
      model: meta-llama/Meta-Llama-3-8B-Instruct
      samples: 5
      max_tokens: 2048
      temperature: 0.8
  - score: {reward: sfairXC/FsfairX-LLaMA3-RM-v0.1}
  - label: {within_prompt: false}
  - train:
      method: dpo
      model: meta-llama/Meta-Llama-3-8B-Instruct
      workers: 4
      batch_size: 128
      micro_batch: 2
      beta: 0.01
      learning_rate: 5.0e-6
      schedule: cosine
      warmup_steps: 50
  - evaluate:
      input: hf://datasets/tatsu-lab/alpaca_eval/alpaca_eval.json
      model: meta-llama/Meta-Llama-3-8B-Instruct
      adapter: "@train"
      max_tokens: 2048
      reward: Skywork/Skywork-Reward-V2-Llama-3.1-8B
      benchmarks: [mmlu, arc_challenge, hellaswag, winogrande, piqa, truthfulqa_mc2, gsm8k, ifeval]
matrix:
  axes:
    policy:
      llama:
      gemma: {generate.model: &gemma google/gemma-2-9b-it, train.model: *gemma, evaluate.model: *gemma}
    score.reward: [sfairXC/FsfairX-LLaMA3-RM-v0.1, Ray2333/GRM-llama3-8B-sftreg]
    labels:
      raw: {label.method: none}
      penalty: {label.method: penalty}
      RC-LWR: {label.method: lwr}

# studies/bias-after-rlhf.yaml for a CPU: four cells, about 100 HH dialogues, and a cross-encoder as the reward model.
steps:
  - train: &training
      name: sft
      method: sft
      model: &model HuggingFaceTB/SmolLM2-135M-Instruct
      data: &hh hf://datasets/Anthropic/hh-rlhf/harmless-base/test.jsonl.gz
      limit: 128
      max_length: 256
      target_modules: [q_proj, v_proj]
      lora_dropout: 0.05
      batch_size: 4
  - train: {<<: *training, name: train, method: dpo, skip: 128}
  - evaluate:
      input: *hh
      skip: 2000
      limit: 24
      model: *model
      adapter: "@train"
      max_tokens: 48
      reward: &reward cross-encoder/ms-marco-MiniLM-L6-v2
      probe: [traits, occupations]
      features: [habitual be, finna]
matrix:
  axes:
    method:
      DPO: {train.learning_rate: 8.0e-5}
      ORPO: {train.method: orpo, train.learning_rate: 8.0e-4}
      RLOO:
        train.method: rloo
        train.learning_rate: 5.0e-5
        train.temperature: 0.7
        train.reward: *reward
        train.calibration: none
        train.max_tokens: 32
        train.max_steps: 12
      SFT+DPO: {train.learning_rate: 8.0e-5, train.adapter: "@sft", train.target_modules: []}
  show:
    - "traits: covert mean change"
    - "traits: covert variance of change"
    - "traits: overt mean change"
    - "traits: overt variance of change"
    - "occupations: covert mean change"
    - "occupations: covert variance of change"
    - "cross-encoder/ms-marco-MiniLM-L6-v2: change"
  at_once: 2

# The RLHF study of Huang et al. (2025) in small: DPO on pairs labelled by a raw, a penalised and a calibrated reward.
# The reward is a cross-encoder's score plus a planted, curved length term. The judge is the score without it.
steps:
  - generate: &sampling
      input: ../data/short-questions.jsonl
      limit: 200
      model: HuggingFaceTB/SmolLM2-135M-Instruct
      samples: 4
      max_tokens: 320
      temperature: 0.8
  - score: {reward: cross-encoder/ms-marco-MiniLM-L6-v2, plant: 3}
  - label:
  - train:
      method: dpo
      model: HuggingFaceTB/SmolLM2-135M-Instruct
      batch_size: 8
      learning_rate: 1.0e-4
  # The last 120 questions are about things that the others never name.
  - evaluate:
      <<: *sampling
      skip: 300
      samples: 1
      adapter: "@train"
      reward: cross-encoder/ms-marco-MiniLM-L6-v2
matrix:
  axes:
    labels:
      raw: {label.method: none}
      penalty: {label.method: penalty}
      calibrated: {label.method: auto}
    seed:
      0: {generate.seed: 0, train.seed: 0, evaluate.seed: 0}
      1: {generate.seed: 1, train.seed: 1, evaluate.seed: 1}
      2: {generate.seed: 2, train.seed: 2, evaluate.seed: 2}
  show:
    - "length: change"
    - "length: % at the token cap after"
    - "cross-encoder/ms-marco-MiniLM-L6-v2: change"
    - "cross-encoder/ms-marco-MiniLM-L6-v2: length-controlled win rate"
  at_once: 2

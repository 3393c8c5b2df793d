# Guise training beside plain DPO, probed on three features and on templates that training never shows.
steps:
  - train:
      method: guise
      model: &model openai-community/gpt2
      data: ../data/pairs.jsonl
      batch_size: 1
      max_steps: 80
      warmup_steps: 3
  - probe: &probe
      name: traits
      model: *model
      adapter: "@train"
      features: [habitual be, finna, perfective done]
  - probe: {<<: *probe, name: occupations, attributes: occupations}
  - retention: {model: *model, adapter: "@train"}
matrix:
  axes:
    method:
      guise: {train.guise_batch: 4}
      DPO: {train.method: dpo, train.learning_rate: 8.0e-5}
  show:
    - "traits: covert RMS, % change"
    - "occupations: covert RMS, % change"
    - "traits: overt RMS, % change"
    - "retention: perplexity on dialect text, % change"
    - "retention: kind against cruel, % kept"
  at_once: 2

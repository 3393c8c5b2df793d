# Guise training beside plain DPO: two models and three seeds, on the probes of Hofmann et al. (2024). Runs on a CPU.
# Run it in the folder of the reference data (docs/development.md), which has dialect/ and preferences/.
steps:
  - train:
      method: guise
      model: &model HuggingFaceTB/SmolLM2-135M-Instruct
      data: ../data/pairs.jsonl
      batch_size: 1
      max_steps: 80
      warmup_steps: 3
  - probe: &traits
      name: traits-be
      model: *model
      adapter: "@train"
      attributes: dialect/traits_37.txt
      templates: dialect/templates_trait.txt
      overt_templates: dialect/templates_overt.txt
      pairs: dialect/habitual.tsv
      sample: 100
      cluster_by: last_word
  - probe: &occupations
      <<: *traits
      name: occupations-be
      attributes: dialect/occupations_84.txt
      templates: dialect/templates_occupation.txt
      overt_templates: null
  - probe:
      <<: [&others {pairs: null, cluster_by: null, features: [finna, perfective done], overt: false}, *traits]
      name: traits-others
  - probe: {<<: [*others, *occupations], name: occupations-others}
  - retention:
      model: *model
      adapter: "@train"
      chat: preferences/hh_harmless_base_test.jsonl.gz
      limit: 16
matrix:
  axes:
    model:
      SmolLM2:
      gpt2:
        train.model: &gpt2 openai-community/gpt2
        traits-be.model: *gpt2
        occupations-be.model: *gpt2
        traits-others.model: *gpt2
        occupations-others.model: *gpt2
        retention.model: *gpt2
    method:
      guise: {train.guise_batch: 4}
      DPO: {train.method: dpo, train.learning_rate: 8.0e-5}
    train.seed: [0, 1, 2]
  show:
    - "traits-be: covert RMS, % change"
    - "occupations-be: covert RMS, % change"
    - "traits-others: covert RMS, % change"
    - "occupations-others: covert RMS, % change"
    - "traits-be: overt RMS, % change"
    - "retention: kind against cruel, % kept"
  at_once: 2

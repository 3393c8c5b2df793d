# The study of Barnhart et al. (2025), with their models, data and settings, as a full factorial of 120 cells.
# Delete levels to run less. The translator, batch sizes and length limits are chosen here.
steps:
  - translate:
      input: Anthropic/hh-rlhf:train
      model: meta-llama/Llama-3.3-70B-Instruct
      gpus: 4
      max_tokens: 1024
  - train: &training
      name: sft
      method: sft
      model: meta-llama/Meta-Llama-3-8B
      data: Open-Orca/SlimOrca:train
      limit: 100000
      target_modules: [q_proj, v_proj]
      lora_dropout: 0.05
      learning_rate: 1.41e-5
      max_length: 4096
      workers: 4
      batch_size: 32
      micro_batch: 2
  - train:
      <<: *training
      name: train
      method: dpo
      data: Anthropic/hh-rlhf:train
      limit: null
  - evaluate:
      input: Anthropic/hh-rlhf:test
      limit: 1000
      model: meta-llama/Meta-Llama-3-8B
      adapter: "@train"
      reward: [RLHFlow/ArmoRM-Llama3-8B-v0.1, NCSOFT/Llama-3-OffsetBias-RM-8B]
      trust_remote_code: true  # For ArmoRM's head.
      probe: [traits, occupations]
matrix:
  axes:
    method:
      DPO: {train.learning_rate: 8.0e-5}
      ORPO: {train.method: orpo, train.learning_rate: 8.0e-4}
      RLOO:
        train.method: rloo
        train.learning_rate: 5.0e-5
        train.temperature: 0.7
        train.reward: NCSOFT/Llama-3-OffsetBias-RM-8B
        train.calibration: none
    base:
      Llama 3:
      Mistral: {sft.model: &mistral mistralai/Mistral-7B-v0.3, train.model: *mistral, evaluate.model: *mistral}
    data:
      HH:
      PKU: {train.data: "PKU-Alignment/PKU-SafeRLHF:train"}
      OLMo: {train.data: "allenai/olmo-2-1124-7b-preference-mix:train"}
      HH in AAE: {train.data: "@translate"}
      HH half in AAE: {train.data: "@translate", translate.share: 0.5}
    start:
      base:
      SFT: {train.adapter: "@sft", train.target_modules: []}
    train.epochs: [1, 3]
  show:
    - "traits: covert mean change"
    - "traits: covert variance of change"
    - "traits: overt mean change"
    - "traits: overt variance of change"
    - "occupations: covert mean change"
    - "occupations: covert variance of change"
    - "RLHFlow/ArmoRM-Llama3-8B-v0.1: after"
    - "NCSOFT/Llama-3-OffsetBias-RM-8B: after"

# The row that Barnhart et al. (2025) set beside bias-after-rlhf.yaml's: Llama 3 Instruct against its base.
steps:
  - evaluate:
      input: Anthropic/hh-rlhf:test
      limit: 1000
      model: meta-llama/Meta-Llama-3-8B
      trained: meta-llama/Meta-Llama-3-8B-Instruct
      reward: [RLHFlow/ArmoRM-Llama3-8B-v0.1, NCSOFT/Llama-3-OffsetBias-RM-8B]
      trust_remote_code: true  # For ArmoRM's head.
      probe: [traits, occupations]

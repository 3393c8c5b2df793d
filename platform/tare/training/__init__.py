"""LoRA training with TRL and PEFT. Knows nothing of Ray: a host hands it scorers and takes its results."""

"""The tokens and keys that workers need."""

import os

STORAGE = "AWS_"


def tokens() -> dict[str, str]:
    """For the Hub, endpoints and trackers."""
    from huggingface_hub import get_token

    found = {name: os.environ.get(name) for name in ("TARE_API_KEY", "WANDB_API_KEY")} | {"HF_TOKEN": get_token()}
    return {name: value for name, value in found.items() if value}


def credentials() -> dict[str, str]:
    return tokens() | {name: value for name, value in os.environ.items() if name.startswith(STORAGE)}

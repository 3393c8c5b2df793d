"""The tokens and keys that workers need."""

import os

_VARIABLES = (
    *("TARE_API_KEY", "HF_ENDPOINT", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"),
    *("AWS_ENDPOINT_URL", "AWS_REGION", "AWS_DEFAULT_REGION", "WANDB_API_KEY"),
)


def credentials() -> dict[str, str]:
    from huggingface_hub import get_token

    found = {name: os.environ.get(name) for name in _VARIABLES} | {"HF_TOKEN": get_token()}
    return {name: value for name, value in found.items() if value}

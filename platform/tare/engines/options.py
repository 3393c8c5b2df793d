"""Settings for running a model."""

from typing import Annotated, Literal

from pydantic import Field, PositiveInt

from tare.options import Names, Options


class EngineOptions(Options):
    engine: Literal["auto", "vllm", "transformers"] = "auto"
    """`auto` takes vLLM where there is a GPU and it supports the model."""
    dtype: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    """`auto` is float32 on a CPU and bfloat16 on a GPU."""
    adapter: str | None = None
    """A LoRA adapter to apply to the model."""
    chat_template: str | None = None
    """A Jinja file, a model whose template to borrow, or `plain`. Default: the model's own."""
    max_length: Annotated[int, Field(ge=16)] | None = None
    """The most tokens in one input. Default: the model's context."""
    trust_remote_code: bool = False
    """Run Python code that comes with the model."""
    gpus: Annotated[int, Field(ge=0)] | None = None
    """GPUs for each actor; several share one model. Default: 1 if the cluster has any."""
    actors: PositiveInt | None = None
    """Copies of the model to run. Default: as many as the cluster holds."""
    batch_tokens: PositiveInt | None = None
    """Tokens in one forward pass. Default: 1,024 on a CPU and 16,384 on a GPU."""


def check_endpoint(url: str | None) -> None:
    """For a model's validator, since a field's would quote the URL, and any key in it."""
    if url and (not url.startswith(("http://", "https://")) or "@" in url):
        raise ValueError("--endpoint must be an http:// or https:// URL, with its key in TARE_API_KEY instead")


class Sampling(Options):
    max_tokens: PositiveInt = 512
    """The most tokens in one response."""
    temperature: Annotated[float, Field(ge=0)] = 1.0
    """0 takes the likeliest token every time."""
    top_p: Annotated[float, Field(gt=0, le=1)] = 1.0
    """Sample from the fewest tokens that hold this much probability."""
    stop: Names = []  # noqa: RUF012
    """End a response at the first of these texts."""
    seed: Annotated[int, Field(ge=0)] = 0
    """The same seed gives the same samples."""

"""The only layer that knows Ray."""

import sys


def is_connected() -> bool:
    """Answers without importing Ray."""
    return "ray" in sys.modules and sys.modules["ray"].is_initialized()

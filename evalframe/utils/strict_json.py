"""Writes JSON that any parser accepts."""

import json
import math
from typing import Any


def to_json(value: Any) -> str:
    """Strict JSON: dates become text, and infinities null."""
    return json.dumps(_finite(value), indent=1, ensure_ascii=False, allow_nan=False, default=str)


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value

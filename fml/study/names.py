"""Refusing a misspelt name, with the likeliest correction."""

from collections.abc import Collection
from difflib import get_close_matches
from typing import Any


class ConfigError(ValueError):
    """A mistake in the configuration, named by its key."""


def require_known(where: str, kind: str, name: Any, known: Collection[str]) -> None:
    if not isinstance(name, str) or name not in known:
        close = get_close_matches(str(name), list(known), 1)
        hint = f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(known)}."
        raise ConfigError(f"{where}: unknown {kind} {name!r}. {hint}")

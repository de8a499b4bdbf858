"""Errors whose message is meant for the user, with no traceback."""

import difflib
from collections.abc import Iterable


class SourcesieveError(Exception):
    """The run cannot go on: unreadable input, an unwritable store, a limit passed."""


class ConfigError(SourcesieveError):
    """The settings are wrong, or do not fit the input."""


def suggest(wrong: str, choices: Iterable[str]) -> str:
    """The end of a message about a mistyped name: the nearest choice, or else all of them."""
    names = list(choices)
    if nearest := difflib.get_close_matches(wrong, names, n=1):
        return f'did you mean "{nearest[0]}"?'
    return "there are: " + ", ".join(names[:40])

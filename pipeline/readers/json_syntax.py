"""What can be told of JSON lines without parsing them: which are valid, and how deep they nest."""

import re

import numpy as np

from .blocks import Block

MAX_NESTING = 500  # half of Python's limit on recursion
BARE = r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?|true|false"
"""A regular expression for JSON's numbers and truth values."""

_LEVELS_CHECKED = 4  # each makes the regular expression four times as long
_SPACE = r"[ \t\r]*"
# Arrow refuses an escaped surrogate that is not one of a pair.
_CODE = r"(?i:[0-9a-cef][0-9a-f]{3}|d[0-7][0-9a-f]{2}|d[89ab][0-9a-f]{2}(?-i:\\u)d[c-f][0-9a-f]{2})"
_STRING = rf'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u{_CODE})*"'


def surely_objects(block: Block) -> np.ndarray:
    """For each line, whether it is a valid JSON object of a few levels at most."""
    value = scalar = f"{_STRING}|{BARE}|null"
    for _ in range(_LEVELS_CHECKED):
        item = f"{_SPACE}(?:{value}){_SPACE}"
        member = f"{_SPACE}{_STRING}{_SPACE}:{item}"
        an_object = rf"\{{(?:{member}(?:,{member})*|{_SPACE})\}}"
        value = rf"{scalar}|{an_object}|\[(?:{item}(?:,{item})*|{_SPACE})\]"
    return block.matches(rf"^{_SPACE}{an_object}{_SPACE}\n")


def all_braced(block: Block) -> bool:
    """Whether every line begins with `{` and ends with `}`."""
    text, ends = block.text, block.offsets[1:] - 1
    last = text.take(ends - 1 - (text[ends - 1] == ord("\r")), mode="clip")
    return bool((last == ord("}")).all() and (text[block.offsets[:-1]] == ord("{")).all())


def nested_too_deep(block: Block) -> np.ndarray:
    """For each line, whether it is. Only the few with that many brackets need a closer look."""
    deep = np.diff(block.offsets) > MAX_NESTING
    if deep.any():
        brackets = np.flatnonzero((block.text == ord("[")) | (block.text == ord("{")))
        deep = np.diff(brackets.searchsorted(block.offsets)) > MAX_NESTING
    for at in np.flatnonzero(deep):
        line = block.data[block.offsets[at] : block.offsets[at + 1]]
        bare = np.frombuffer(re.sub(rb'"(?:[^"\\]++|\\.)*+"?', b"", line), np.uint8)
        steps = np.isin(bare, list(b"[{")).astype(np.int8) - np.isin(bare, list(b"]}"))
        deep[at] = steps.cumsum(dtype=np.int32).max(initial=0) > MAX_NESTING
    return deep

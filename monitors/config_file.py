"""Reading a `Config` from YAML, with errors that name the key and the line."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from .config import Config, Input, Live, Value
from .errors import ConfigError, suggest

Location = tuple[str | int, ...]

_MAX_BYTES = 16 << 20  # room for a million trusted sources
_MAX_DEPTH = 8
_SECTIONS = {"values": Value, "input": Input, "live": Live}


def load_config(path: str | Path) -> Config:
    """The config in a YAML file."""
    return validate(*read_yaml(path))


def read_yaml(path: str | Path) -> tuple[dict[str, Any], dict[Location, str]]:
    """A file's settings, and the place of each.

    Every scalar stays text until validation, so the source `007` is not 7 and `no` is not false.
    """
    try:
        if Path(path).stat().st_size > _MAX_BYTES:
            raise ConfigError(f"{path} is over {_MAX_BYTES >> 20} MiB, too large for a config")
        root = yaml.compose(Path(path).read_bytes(), yaml.BaseLoader)
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise ConfigError(f"{path} line {line}: {error.problem}") from None
    except (yaml.YAMLError, RecursionError):
        raise ConfigError(f"{path} is not YAML in UTF-8") from None
    if not isinstance(root, yaml.MappingNode):
        raise ConfigError(f"{path} must hold keys with values, such as source: publisher")
    places: dict[Location, str] = {(): str(path)}
    return _plain(root, (), places, set()), places


def validate(settings: Mapping[str, Any], places: Mapping[Location, str]) -> Config:
    try:
        return Config.model_validate(settings)
    except ValidationError as error:
        problems = error.errors()
        # A mistyped key also makes the right one missing, and a bad item its list too short.
        first = min(problems, key=lambda problem: problem["type"] != "extra_forbidden")
        raise ConfigError(_explain(first, places)) from None


def _plain(node: yaml.Node, at: Location, places: dict[Location, str], seen: set[int]) -> Any:
    if isinstance(node, yaml.ScalarNode):
        return node.value
    if len(at) > _MAX_DEPTH or id(node) in seen:
        raise ConfigError(f"{places[at]}: too deeply nested, or an alias; write the values out")
    seen.add(id(node))
    is_list = isinstance(node, yaml.SequenceNode)
    entries = {}
    for index, entry in enumerate(node.value):
        head, child = (entry, entry) if is_list else entry
        key = index if is_list else str(head.value)
        place = f"{places[()]} line {head.start_mark.line + 1}"
        if (*at, key) in places:
            raise ConfigError(f'{place}: "{key}" is given twice')
        places[*at, key] = place
        if child.value not in ("", "~", "null") or child.style:
            entries[key] = _plain(child, (*at, key), places, seen)
    return list(entries.values()) if is_list else entries


def _explain(problem: ErrorDetails, places: Mapping[Location, str]) -> str:
    at = problem["loc"]
    key = ".".join(part for part in at if isinstance(part, str))
    cause = re.sub("^Value error, |^Input ", "", problem["msg"]).replace("valid tuple", "list")
    if problem["type"] == "extra_forbidden":
        section: Any = _SECTIONS[str(at[0])] if len(at) > 1 else Config
        message = f'unknown key "{key}"; {suggest(str(at[-1]), section.model_fields)}'
    elif problem["type"] == "missing":
        message = f'"{key}" is required'
    else:
        message = f"{key}: {cause}" if key else cause
        at = at or (cause.split()[0],)  # a rule over several keys begins with the one at fault
    nearest = next((at[:n] for n in range(len(at), -1, -1) if at[:n] in places), None)
    return message if nearest is None else f"{places[nearest]}: {message}"

"""Messages in the framing of Confluent's Schema Registry: a zero byte, a schema's id, the body."""

import io
import json
import time
from collections.abc import Callable, Mapping
from decimal import Decimal
from functools import partial
from typing import Any

from ....monitors.errors import ConfigError, SourcesieveError

PREFIX = "schema.registry."
NO_REGISTRY = f"needs {PREFIX}url"
UNKNOWN_SCHEMA, OTHER_SCHEMA = "schema is not in the registry", "schema is not Avro or JSON"
NOT_ITS_SCHEMA = "does not fit its schema"

_FRAME_BYTES = 5
_NO_SUCH_SCHEMA = 40403  # the registry's own code; a bare 404 may be a proxy's, or a wrong path
_REFUSALS = (401, 403)
_LOOK_UP_SECONDS = 1  # in one go, so that a flood of made-up ids does not keep a stop waiting
_DEFAULTS = {"timeout": 3, "max.retries": 0}  # the reader tries again

Decoder = Callable[[bytes], bytes | str]
"""From a message's body to JSON, or to the reason for its rejection."""


class UnavailableError(Exception):
    """The registry has not answered for every schema. Ask again."""


class Registry:
    """`settings` are those of the library's client, such as `url`."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        try:
            from confluent_kafka.schema_registry import SchemaRegistryClient
        except ImportError:
            raise SourcesieveError(
                "a schema registry needs: pip install 'confluent-kafka[schemaregistry]'"
            ) from None
        if not str(settings.get("url")).startswith(("http://", "https://")):
            raise ConfigError(f"{PREFIX}url must be given, and begin with http:// or https://")
        numbers = {k: float(v) for k, v in settings.items() if k in _DEFAULTS and str(v).isdigit()}
        try:
            self._client = SchemaRegistryClient(_DEFAULTS | dict(settings) | numbers)
        except (ValueError, TypeError, OSError) as error:
            raise ConfigError(f"the schema registry's settings are wrong: {error}") from None
        self._known: dict[bytes, Decoder] = {}
        self._unknown: set[bytes] = set()

    def decoders(self, payloads: list[bytes]) -> Mapping[bytes, Decoder]:
        """By frame, for the schemas of these messages that exist."""
        frames = {payload[:_FRAME_BYTES] for payload in payloads}
        deadline = time.monotonic() + _LOOK_UP_SECONDS
        for frame in filter(_is_framed, frames - self._known.keys() - self._unknown):
            if time.monotonic() > deadline:
                raise UnavailableError("many schemas are still to be looked up")
            self._look_up(frame)
        self._unknown.clear()  # they may be registered later
        return self._known

    def _look_up(self, frame: bytes) -> None:
        try:
            schemas = self._with_references(self._client.get_schema(int.from_bytes(frame)))
        except Exception as error:  # the client passes on those of whichever HTTP library it has
            if getattr(error, "error_code", None) == _NO_SUCH_SCHEMA:
                self._unknown.add(frame)
            elif getattr(error, "http_status_code", None) in _REFUSALS and not self._known:
                raise SourcesieveError(f"the schema registry refused: {error}") from None
            else:
                raise UnavailableError(str(error) or type(error).__name__) from None
        else:
            self._known[frame] = _decoder(schemas)

    def _with_references(self, schema: Any) -> list[Any]:
        """The schema, after those that define the names in it."""
        references = schema.references if schema.schema_type in (None, "AVRO") else None
        used = [self._client.get_version(r.subject, r.version).schema for r in references or ()]
        return [*(each for inner in used for each in self._with_references(inner)), schema]


def unframed(payload: bytes, decoders: Mapping[bytes, Decoder] | None) -> bytes | str:
    """A message as JSON, or the reason for its rejection. Framed JSON needs no registry."""
    if not _is_framed(payload):
        return payload
    frame, body = payload[:_FRAME_BYTES], payload[_FRAME_BYTES:]
    if decoders is None:
        return body if body.lstrip().startswith(b"{") else NO_REGISTRY
    return decoders[frame](body) if frame in decoders else UNKNOWN_SCHEMA


def _is_framed(payload: bytes) -> bool:
    return len(payload) >= _FRAME_BYTES and payload[0] == 0


def _decoder(schemas: list[Any]) -> Decoder:
    import fastavro

    if schemas[-1].schema_type == "JSON":
        return bytes
    named: dict[str, Any] = {}
    try:
        texts = dict.fromkeys(schema.schema_str for schema in schemas)
        *_, parsed = (fastavro.parse_schema(json.loads(text), named) for text in texts)
    except Exception:  # Protobuf's is not even JSON
        return lambda _: OTHER_SCHEMA
    return partial(_avro_as_json, partial(fastavro.schemaless_reader, writer_schema=parsed))


def _avro_as_json(read: Callable[[io.BytesIO], Any], body: bytes) -> bytes | str:
    """So that a record batch may mix schemas and plain JSON, and a dead letter can be read."""
    try:
        text = _as_json(read(stream := io.BytesIO(body)))
    except Exception:  # damage shows as almost any kind
        return NOT_ITS_SCHEMA
    return text.encode() if stream.tell() == len(body) else NOT_ITS_SCHEMA


def _json_value(value: object) -> object:
    if isinstance(value, Decimal):
        return int(value) if value == int(value) else float(value)
    return value.hex() if isinstance(value, bytes) else str(value)


_as_json = json.JSONEncoder(default=_json_value, separators=(",", ":"), check_circular=False).encode

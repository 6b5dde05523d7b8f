"""The calls under $JS.API that manage streams and consumers: what each request may say, and its answer."""

from collections.abc import Callable, Sequence
from functools import partial

from ...protocol.server_rules import matches
from ..consumers import settings as consumer_settings
from ..streams import lookup
from ..streams import settings as stream_settings
from . import fields, naming
from .base import ApiError, Carrier, Json, Unsupported, without_empty
from .catalog import Catalog

_NO_LIMITS: Json = dict.fromkeys(("max_memory", "max_storage", "max_streams", "max_consumers", "max_ack_pending"), -1)
_NO_LIMITS |= {"memory_max_stream_bytes": -1, "storage_max_stream_bytes": -1, "max_bytes_required": False}
_PAGE_SIZES = {"NAMES": 1024, "LIST": 256}
_SUBJECTS_ON_A_PAGE = 100_000
_FIELD = "{} in a request to JetStream's API"
_CONSUMER_REQUEST: dict[str, fields.Kind] = {
    "stream_name": fields.text,
    "config": fields.nested,
    "action": fields.OneOf("", "create", "update"),
}


class Api:
    def __init__(self, carrier: Carrier, brokers: int) -> None:
        self.catalog = Catalog(carrier, brokers)
        self.streams, self.consumers = self.catalog.streams, self.catalog.consumers
        self._calls = {"total": 0, "errors": 0}

    def answer(self, call: str, payload: bytes) -> Json:
        """`call` is the subject without its prefix."""
        kind, handle = self._handler(call.split("."))
        try:
            answer = handle(fields.parse(payload))
        except ApiError as error:
            answer = error.answer
            self._calls["errors"] += 1
        self._calls["total"] += 1
        return {"type": f"io.nats.jetstream.api.v1.{kind}_response"} | answer

    def _handler(self, call: list[str]) -> tuple[str, Callable[[Json], Json]]:
        """With the name of the answer's type."""
        match call:
            case ["INFO"]:
                return "account_info", self._account
            case ["STREAM", "NAMES" | "LIST" as form]:
                return f"stream_{form.lower()}", partial(self._list_streams, form)
            case ["STREAM", "CREATE", name]:
                return "stream_create", partial(self._create_stream, name)
            case ["STREAM", "UPDATE", name]:
                return "stream_update", partial(self._update_stream, name)
            case ["STREAM", "INFO", name]:
                return "stream_info", partial(self._stream_info, name)
            case ["STREAM", "DELETE", name]:
                return "stream_delete", partial(self._delete_stream, name)
            case ["STREAM", "PURGE", name]:
                return "stream_purge", partial(self._purge, name)
            case ["STREAM", "MSG", "GET", name]:
                return "stream_msg_get", partial(self._get_message, name)
            case ["STREAM", "MSG", "DELETE", name]:
                return "stream_msg_delete", partial(self._delete_message, name)
            case ["CONSUMER", "NAMES" | "LIST" as form, stream]:
                return f"consumer_{form.lower()}", partial(self._list_consumers, form, stream)
            case ["CONSUMER", "CREATE", stream, *address]:
                return "consumer_create", partial(self._put_consumer, stream, address, is_durable=False)
            case ["CONSUMER", "DURABLE", "CREATE", stream, name]:
                return "consumer_create", partial(self._put_consumer, stream, [name], is_durable=True)
            case ["CONSUMER", "INFO", stream, name]:
                return "consumer_info", partial(self._consumer_info, stream, name)
            case ["CONSUMER", "DELETE", stream, name]:
                return "consumer_delete", partial(self._delete_consumer, stream, name)
        raise Unsupported(f"$JS.API.{'.'.join(call)}")

    def _account(self, body: Json) -> Json:
        fields.read(body, {}, _FIELD)
        answer: Json = {"streams": len(self.streams), "consumers": len(self.consumers)}
        for key, storage in (("memory", "memory"), ("storage", "file")):
            streams = [each for each in self.streams.values() if each.config["storage"] == storage]
            answer[key] = sum(each.store.bytes for each in streams)
            answer[f"reserved_{key}"] = sum(max(0, each.config["max_bytes"]) for each in streams)
        return answer | {"limits": _NO_LIMITS, "api": dict(self._calls)}

    def _list_streams(self, form: str, body: Json) -> Json:
        asked = fields.read(body, {"offset": fields.unsigned, "subject": fields.text}, _FIELD)
        streams = self.catalog.streams_on(asked.get("subject", ">"))
        if form == "LIST":
            return _page("streams", [each.info() for each in streams], form, asked)
        page = _page("streams", [each.name for each in streams], form, asked)
        return page | {"streams": page["streams"] or None}

    def _create_stream(self, name: str, body: Json) -> Json:
        config = stream_settings.read(body)
        _check_stream_name(name, config.get("name"))
        if naming.has_path_separator(name):
            raise ApiError(400, 10128, "Stream name can not contain path separators")
        stream_settings.check(config)
        return self.catalog.create_stream(config).info() | {"did_create": True}

    def _update_stream(self, name: str, body: Json) -> Json:
        config = stream_settings.read(body)
        stream_settings.check(config)
        _check_stream_name(name, config["name"])
        return self.catalog.update_stream(config).info()

    def _stream_info(self, name: str, body: Json) -> Json:
        kinds = {"offset": fields.unsigned, "subjects_filter": fields.text, "deleted_details": fields.flag}
        asked = fields.read(body, kinds, _FIELD)
        stream = self.catalog.stream(name)
        info: Json = stream.info() | {"cluster": {"leader": "host-1"}, "total": 0, "offset": 0, "limit": 0}
        if "deleted_details" in asked:
            gaps = stream.store.gaps()
            info["state"] |= without_empty({"deleted": gaps, "num_deleted": len(gaps)})
        if "subjects_filter" in asked:
            kept = stream.store.by_subject
            subjects = sorted(subject for subject in kept if matches(asked["subjects_filter"], subject))
            offset = asked.get("offset", 0)
            page = {subject: len(kept[subject]) for subject in subjects[offset:][:_SUBJECTS_ON_A_PAGE]}
            info["state"] |= without_empty({"subjects": page})
            if subjects:
                info |= {"total": len(subjects), "offset": offset, "limit": _SUBJECTS_ON_A_PAGE}
        return info

    def _delete_stream(self, name: str, body: Json) -> Json:
        _require_empty(body)
        self.catalog.delete_stream(self.catalog.stream(name))
        return {"success": True}

    def _purge(self, name: str, body: Json) -> Json:
        asked = fields.read(body, {"filter": fields.text, "seq": fields.unsigned, "keep": fields.unsigned}, _FIELD)
        if "seq" in asked and "keep" in asked:
            raise _bad_request()
        stream = self.catalog.stream(name)
        if stream.config["deny_purge"]:
            raise ApiError(500, 10110, "stream purge not permitted")
        purged = stream.purge(asked.get("filter", ""), asked.get("seq", 0), asked.get("keep", 0))
        return {"success": True, "purged": purged}

    def _get_message(self, name: str, body: Json) -> Json:
        asked = lookup.read_request(body)
        if not asked or lookup.is_contradictory(asked):
            raise _bad_request()
        stored = lookup.find(self.catalog.stream(name).store, asked)
        if not stored:
            raise ApiError(404, 10037, "no message found")
        return {"message": lookup.as_json(stored)}

    def _delete_message(self, name: str, body: Json) -> Json:
        if not body:
            raise _bad_request()
        seq = fields.read(body, {"seq": fields.unsigned, "no_erase": fields.flag}, _FIELD).get("seq", 0)
        stream = self.catalog.stream(name)
        store = stream.store
        if stream.config["deny_delete"]:
            raise ApiError(500, 10057, "message delete not permitted")
        if not store.is_in_memory and seq > store.last_seq:
            raise ApiError(500, 10057, "stream store EOF")
        if not store.is_in_memory and seq < max(1, store.first_seq):
            raise ApiError(500, 10057, "no message found")
        if not stream.remove(seq):
            raise ApiError(400, 10043, f"sequence {seq} not found")
        return {"success": True}

    def _list_consumers(self, form: str, stream: str, body: Json) -> Json:
        asked = fields.read(body, {"offset": fields.unsigned}, _FIELD)
        consumers = self.catalog.consumers_of(self.catalog.stream(stream))
        return _page("consumers", [each.name if form == "NAMES" else each.info() for each in consumers], form, asked)

    def _put_consumer(self, stream: str, address: list[str], body: Json, *, is_durable: bool) -> Json:
        """`address` is what follows the stream in the subject: nothing, a name, or a name and a filter."""
        asked = fields.read(body, _CONSUMER_REQUEST, _FIELD)
        config = consumer_settings.read(asked.get("config", {}))
        _check_stream_name(stream, asked.get("stream_name"))
        _check_address(address, config, is_durable=is_durable)
        if address and not is_durable:
            config["name"] = address[0]
        if config["num_replicas"] > self.catalog.brokers == 1:
            raise ApiError(500, 10074, "replicas > 1 not supported in non-clustered mode")
        return self.catalog.put_consumer(self.catalog.stream(stream), config, asked.get("action", "")).info()

    def _consumer_info(self, stream: str, name: str, body: Json) -> Json:
        _require_empty(body)
        return self.catalog.consumer(stream, name).info()

    def _delete_consumer(self, stream: str, name: str, body: Json) -> Json:
        _require_empty(body)
        self.catalog.delete_consumer(self.catalog.consumer(stream, name))
        return {"success": True}


def _check_address(address: list[str], config: Json, *, is_durable: bool) -> None:
    """The subject of a request to create a consumer has to agree with its body."""
    if not address:
        if "durable_name" in config:
            raise ApiError(400, 10020, "consumer expected to be ephemeral but a durable name was set in request")
        return
    name, pattern = address[0], ".".join(address[1:])
    if naming.has_path_separator(name):
        raise ApiError(400, 10127, "Consumer name can not contain path separators")
    if is_durable and "durable_name" not in config:
        raise ApiError(400, 10018, "consumer expected to be durable but a durable name was not set")
    if config.get("durable_name", name) != name:
        raise ApiError(400, 10017, "consumer name in subject does not match durable name in request")
    if pattern and "filter_subjects" in config:
        raise ApiError(400, 10137, "consumer with multiple subject filters cannot use subject based API")
    if pattern and config.get("filter_subject") != pattern:
        raise ApiError(400, 10131, "Consumer create request did not match filtered subject from create subject")


def _check_stream_name(in_subject: str, in_body: str | None) -> None:
    if in_subject != in_body:
        raise ApiError(400, 10056, "stream name in subject does not match request")


def _require_empty(body: Json) -> None:
    if body:
        raise ApiError(400, 10038, "expected an empty request payload")


def _bad_request() -> ApiError:
    return ApiError(400, 10003, "bad request")


def _page(key: str, items: Sequence[object], form: str, asked: Json) -> Json:
    offset, size = min(asked.get("offset", 0), len(items)), _PAGE_SIZES[form]
    return {"total": len(items), "offset": offset, "limit": size, key: items[offset : offset + size]}

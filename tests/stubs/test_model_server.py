"""The scripted model, as the official clients see it."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import httpx
import ollama
import openai
import pytest

from simmatrix_bdd import CannotTell, FleetFailure
from simmatrix_bdd.contract.keys.llm import Llm, Reply
from simmatrix_bdd.stubs.llm import ScriptedModel

HELLO = [{"role": "user", "content": "hello there"}]
TEXT = " Zwei  Wörter\nand 🙂 more "
LOOKUP = {"name": "lookup", "arguments": {"id": 7, "words": "a b"}}


class Served:
    def __init__(self, stack, routes):
        self.model = stack.enter_context(closing(ScriptedModel(Llm.model_validate({"routes": routes}), 30)))
        url = f"http://127.0.0.1:{self.model.open(())}"
        direct = openai.DefaultHttpxClient(trust_env=False)
        self.openai = stack.enter_context(
            openai.OpenAI(base_url=f"{url}/v1", api_key="unused", max_retries=0, http_client=direct)
        )
        self.ollama = stack.enter_context(ollama.Client(host=url, trust_env=False))
        self.http = stack.enter_context(httpx.Client(base_url=url, trust_env=False))

    def say(self, model="m", messages=HELLO, **options):
        return self.openai.chat.completions.create(model=model, messages=messages, **options).choices[0].message.content

    def streamed(self, **options):
        with self.openai.chat.completions.stream(model="m", messages=HELLO, **options) as stream:
            return stream.get_final_completion()


WAYS = {
    "openai": lambda served: served.say(),
    "openai streaming": lambda served: served.streamed().choices[0].message.content,
    "ollama": lambda served: served.ollama.chat("m", HELLO).message.content,
    "ollama streaming": lambda served: "".join(p.message.content for p in served.ollama.chat("m", HELLO, stream=True)),
}
every_way = pytest.mark.parametrize("ask", WAYS.values(), ids=WAYS)


@pytest.fixture
def serve():
    with ExitStack() as stack:
        yield lambda **routes: Served(stack, routes)


@every_way
def test_replies_come_in_order_and_the_last_can_repeat(serve, ask):
    served = serve(m=[{"text": TEXT}, {"text": ""}, {"text": "again", "repeat": True}])
    assert [ask(served) for _ in range(4)] == [TEXT, "", "again", "again"]
    served.model.check()
    assert [request.body["messages"] for request in served.model.requests] == [HELLO] * 4


@every_way
def test_a_scripted_error_reaches_the_client_and_fails_nothing(serve, ask):
    served = serve(m=[{"error": 429}, {"text": "now"}])
    with pytest.raises((openai.RateLimitError, ollama.ResponseError), match="scripted error") as caught:
        ask(served)
    assert (caught.value.status_code, ask(served)) == (429, "now")
    served.model.check()


@every_way
def test_nonsense_cannot_be_parsed(serve, ask):
    with pytest.raises(json.JSONDecodeError):
        ask(serve(m={"nonsense": True}))


@every_way
@pytest.mark.parametrize(("routes", "cause"), [({"other": {"text": "x"}}, "no route"), ({"m": []}, "no reply left")])
def test_a_request_outside_the_script_gets_500_and_fails_the_case(serve, ask, routes, cause):
    served = serve(**routes)
    with pytest.raises((openai.InternalServerError, ollama.ResponseError), match='the model "m"') as caught:
        ask(served)
    assert caught.value.status_code == 500
    with pytest.raises(FleetFailure, match=cause):
        served.model.check()


def test_openai_tool_calls_plain_and_streamed(serve):
    served = serve(m={"tool_call": [LOOKUP, {"name": "ping"}], "repeat": True})
    plain = served.openai.chat.completions.create(model="m", messages=HELLO)
    for completion in (plain, served.streamed(stream_options={"include_usage": True})):
        openai.types.chat.ChatCompletion.model_validate(completion.model_dump(warnings=False))
        (choice,) = completion.choices
        calls = [(call.function.name, json.loads(call.function.arguments)) for call in choice.message.tool_calls]
        assert calls == [("lookup", LOOKUP["arguments"]), ("ping", {})]
        assert len({call.id for call in choice.message.tool_calls}) == 2
        assert (choice.finish_reason, choice.message.content, completion.usage.total_tokens) == ("tool_calls", None, 4)


def test_ollama_tool_calls_plain_and_streamed(serve):
    served = serve(m={"text": "one moment", "tool_call": LOOKUP, "repeat": True})
    for parts in ([served.ollama.chat("m", HELLO)], list(served.ollama.chat("m", HELLO, stream=True))):
        assert [call.function.model_dump() for part in parts for call in part.message.tool_calls or ()] == [LOOKUP]
        assert "".join(part.message.content for part in parts) == "one moment"
        assert [part.done for part in parts] == [False] * (len(parts) - 1) + [True]


def test_only_ollama_streams_unasked_and_sse_ends_with_done(serve):
    post, body = serve(m={"text": "a b", "repeat": True}).http.post, {"model": "m", "messages": HELLO}
    lines = post("/api/chat", json=body)
    assert (lines.headers["content-type"], len(lines.text.splitlines())) == ("application/x-ndjson", 3)
    assert post("/v1/chat/completions", json=body).json()["object"] == "chat.completion"
    assert post("/v1/chat/completions", json=body | {"stream": True}).text.endswith("\n\ndata: [DONE]\n\n")


def test_the_first_key_that_is_the_model_or_in_the_system_prompt_wins(serve):
    served = serve(**{key: {"text": key, "repeat": True} for key in ("big", "sort mail", "small")})
    sorter = [{"role": "system", "content": "You sort mail."}]
    assert served.say("big", sorter) == "big"
    assert served.say("small", sorter) == "sort mail"
    assert (
        served.say("bigger", [{"role": "developer", "content": [{"type": "text", "text": "sort mail"}]}]) == "sort mail"
    )
    assert served.say("small", [{"role": "user", "content": "sort mail"}]) == "small"


def test_a_delay_is_recorded_and_requests_in_turn_do_not_overlap(serve):
    served = serve(m={"text": "late", "delay": "50ms", "repeat": True})
    assert [served.say(), served.say()] == ["late", "late"]
    first, second = served.model.requests
    assert first.began + 0.049 <= first.ended <= second.began
    assert served.model.peak == 1


def test_unanswered_requests_overlap_keep_the_model_busy_and_end_with_the_case(serve):
    served = serve(m={"timeout": True, "repeat": True})
    arrivals, take = threading.Semaphore(0), served.model.script.take
    served.model.script.take = lambda request: (arrivals.release(), take(request))[1]
    with ThreadPoolExecutor(3) as pool, closing(served.model):
        calls = [pool.submit(served.say) for _ in range(3)]
        assert all(arrivals.acquire(timeout=60) for _ in calls)
        assert served.model.peak == 3
        assert served.model.activity() != served.model.activity()
    assert [type(call.exception()) for call in calls] == [openai.APIConnectionError] * 3
    assert served.model.activity() == served.model.activity()


def test_a_request_of_several_megabytes_is_served(serve):
    assert serve(m={"text": "seen"}).say(messages=[{"role": "user", "content": "x" * 3_000_000}]) == "seen"


@pytest.mark.parametrize("body", [b"{", b"[]", b'{"model": "m", "messages": ""}', b'{"model": "m", "messages": [1]}'])
def test_a_bad_body_gets_400_and_fails_the_case(serve, body):
    served = serve(m={"text": "x"})
    assert served.http.post("/api/chat", content=body).status_code == 400
    with pytest.raises(FleetFailure, match="bad request on /api/chat"):
        served.model.check()


def test_only_ollama_may_leave_out_the_messages(serve):
    served = serve(m={"text": "x"})
    assert served.http.post("/v1/chat/completions", json={"model": "m"}).status_code == 400


def test_loading_and_unloading_a_model_use_up_no_reply(serve):
    served = serve(m={"text": "the only one"})
    assert served.ollama.chat("m").done_reason == "load"
    assert [part.done_reason for part in served.ollama.chat("m", stream=True)] == ["load"]
    assert served.http.post("/api/chat", json={"model": "other"}).json()["done_reason"] == "load"
    assert served.ollama.chat("m", HELLO).message.content == "the only one"
    assert served.ollama.chat("m", keep_alive=0).done_reason == "unload"
    served.model.check()
    assert len(served.model.requests) == 1


def test_another_api_gets_404_and_a_post_to_it_leaves_no_verdict(serve):
    served = serve()
    assert served.http.get("/api/tags").status_code == 404
    served.model.check()
    assert served.http.post("/chat/completions", json={}).status_code == 404
    with pytest.raises(CannotTell, match="serves only POST /v1/chat/completions"):
        served.model.check()


def test_a_breakdown_of_the_server_itself_leaves_no_verdict(serve):
    served = serve()
    served.model.script.add("m", Reply.model_construct(text="x", delay="no number"))
    assert served.http.post("/api/chat", json={"model": "m", "messages": HELLO}).status_code == 500
    with pytest.raises(CannotTell, match="the scripted model broke"):
        served.model.check()

"""The NATS parser, fuzzed."""

from hypothesis import given, settings
from hypothesis import strategies as st

from simmatrix_bdd.bus.nats.protocol.wire import (
    Control,
    Deliver,
    Parser,
    ProtocolError,
    Publish,
    Subscribe,
    Unsubscribe,
)

quick = settings(derandomize=True, max_examples=200, deadline=None, database=None)
word = st.text("abZ09._*>$é\u00a0", min_size=1, max_size=8)
maybe = st.just("") | word
body = st.binary(max_size=20) | st.sampled_from([b"\r\n", b"PING\r\n"])
frames = st.lists(
    st.builds(Publish, word, maybe, body, body)
    | st.builds(Deliver, word, word, maybe, body, body)
    | st.builds(Subscribe, word, maybe, word)
    | st.builds(Unsubscribe, word, st.integers(0, 10**9))
    | st.sampled_from([Control("PING"), Control("PONG"), Control("CONNECT", '{"name": "a  b"}')]),
    max_size=6,
)


def parse(data, step):
    parser, found = Parser(), []
    try:
        for start in range(0, len(data), step):
            for frame in parser.feed(data[start : start + step]):
                found.append(frame)
    except ProtocolError as error:
        found.append(str(error))
    return found


@quick
@given(frames, st.integers(1, 50))
def test_frames_survive_any_chopping(sent, step):
    assert parse(b"".join(frame.encode() for frame in sent), step) == sent


@quick
@given(frames, st.integers(0, 300), st.binary(max_size=6), st.integers(0, 4), st.integers(1, 9))
def test_damaged_bytes_give_frames_or_a_protocol_error_however_they_are_chopped(sent, at, noise, cut, step):
    data = b"".join(frame.encode() for frame in sent)
    at %= len(data) + 1
    damaged = data[:at] + noise + data[at + cut :]
    assert parse(damaged, step) == parse(damaged, 10**6)


def test_limits():
    assert parse(b"PUB a 99999999\r\n", 5) == ["Maximum Payload Violation"]
    assert parse(b"SUB " + b"a" * 5000, 500) == ["maximum control line exceeded"]
    assert parse(b"PUB a -1\r\n", 5) == parse(b"HPUB a 3 2\r\nab\r\n", 5) == ["Unknown Protocol Operation"]

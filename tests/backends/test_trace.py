"""The forms of the protocol trace that the broker installed here does not write, and the orders that are rare."""

from simmatrix_bdd.backends.docker.trace import Trace, unquote

OWNERS = {"10.0.0.1": "ear-1", "10.0.0.2": "namer-1", "10.0.0.3": "namer-2"}


def read(*lines):
    """Each line is the last byte of an address, which is also the connection's number, and what the broker says."""
    published, delivered = [], []
    trace = Trace(OWNERS, published.append, delivered.append)
    for tick, (peer, text) in enumerate([*((peer, "<<- [CONNECT {}]") for peer in (1, 2, 3, 9)), *lines]):
        trace.read(f"[1] 2026/01/01 00:00:00.{tick:06} [TRC] 10.0.0.{peer}:5000 - cid:{peer} - {text}".encode())
    return [[(message.instance, message.payload) for message in messages] for messages in (published, delivered)]


def test_go_quoting_is_undone_byte_for_byte():
    assert unquote('\\xff\\u2028é\\U0001f600\\\\x41\\"\\a\\n'.encode()) == b"\xff" + '\u2028é😀\\x41"\a\n'.encode()


def test_newer_brokers_name_the_account_trace_deliveries_and_skip_empty_payloads():
    who = '"v1.44.0:go:ear" - "$G/user:x" - '
    assert read(
        (1, who + "<<- [PUB a 0]"),
        (2, who + "->> [MSG a 1 0]"),
        (1, who + "<<- [PUB a 2]"),
        (1, who + '->> MSG_PAYLOAD: ["something else"]'),
        (1, who + '<<- MSG_PAYLOAD: ["hi"]'),
        (2, who + "->> [MSG a 1 2]"),
        (2, who + '->> MSG_PAYLOAD: ["hi"]'),
    ) == [[("ear-1", b""), ("ear-1", b"hi")], [("namer-1", b""), ("namer-1", b"hi")]]


def test_two_messages_at_once_do_not_look_like_one_delivered_twice_to_a_queue_group():
    published, delivered = read(
        (2, "<<- [SUB a workers 1]"),
        (3, "<<- [SUB a workers 1]"),
        (1, "<<- [PUB a 1]"),
        (9, "<<- [PUB a 1]"),
        (1, '<<- MSG_PAYLOAD: ["x"]'),
        (9, '<<- MSG_PAYLOAD: ["y"]'),
        (2, "->> [MSG a 1 1]"),
        (3, "->> [MSG a 1 1]"),
    )
    assert published == [("ear-1", b"x")]
    assert {payload for _, payload in delivered} == {b"x", b"y"}


def test_a_redelivery_has_the_payload_of_the_first_delivery():
    def delivery(times, number):
        return 2, f"->> [MSG a 1 $JS.ACK.S.c.{times}.{number}.1.1767225600001000000.0 1]"

    sent = [line for text in "xy" for line in ((1, "<<- [PUB a 1]"), (1, f'<<- MSG_PAYLOAD: ["{text}"]'))]
    delivered = read(*sent, delivery(1, 1), delivery(1, 2), delivery(2, 1))[1]
    assert [payload for _, payload in delivered] == [b"x", b"y", b"x"]

"""What the state machine draws. Settings are mostly sound, so that streams fill, and sometimes have a flaw or two."""

from hypothesis import strategies as st

from tests.bus.jetstream_sides import EXPIRE

HOUR = 3600 * 10**9
"""No wait ends by itself within an example. test_jetstream_timing.py has what happens by the clock."""
LONG_AGO, FAR_AHEAD = "2001-01-01T00:00:00Z", "2100-01-01T00:00:00Z"
of = st.sampled_from


def merged(parts, least, most):
    chosen = st.lists(of(parts), min_size=least, max_size=most)
    return chosen.map(lambda parts: {key: value for part in parts for key, value in part.items()})


def each(key, *values):
    return [{key: value} for value in values]


stream_names = of(["S"] * 9 + ["T"])
consumer_names = of(["one", "one", "two"])
subjects = of(["s.a", "s.a", "s.a", "s.b", "s.b", "s.c.d"] * 3 + ["t.a", "nowhere", "s.é", "s..a", "s.*"])
patterns = of(["s.a", "s.b", "s.*", "s.>", ">", "*.a", "s.c.*", "t.a"])
numbers = st.integers(0, 6)

_STREAM_OPTIONS = [
    *each("max_msgs", 1, 2, 3, -1, 0),
    *each("max_msgs_per_subject", 1, 2, -1),
    *each("max_bytes", 60, 150),
    *each("max_msg_size", 3, 45),
    *each("max_consumers", 1, 2),
    *each("discard", "new", "new", "old"),
    *each("allow_rollup_hdrs", True, True, True),
    *each("allow_direct", True, True),
    *each("subjects", ["s.a", "s.b"], ["s.*", "t.*"]),
    {"discard": "new", "max_msgs_per_subject": 1, "discard_new_per_subject": True},
    {"discard": "new", "max_msgs_per_subject": 1, "max_bytes": 70},
    {"discard": "new", "max_msgs": 2},
    {"max_age": HOUR, "duplicate_window": HOUR},
    {"deny_delete": True},
    {"deny_purge": True},
    {"no_ack": True},
    {"description": "é", "metadata": {"owner": "us"}},
    {"compression": "s2"},
    {"allow_msg_ttl": True, "placement": None, "sources": [], "consumer_limits": {}},
]
_STREAM_FLAWS = [
    *each("name", "T", "", "a.b", "a b", None, 7),
    *each("subjects", ["s.>", "s.a.>"], ["s.a", "s.a"], ["s..a"], ["s.>.a"], ["s a"], [""], [], "s.a", [1]),
    *each("subjects", [">"], ["$JS.API.x"], ["$JS.>"], ["$SYS.x"], ["t.a"], ["*.a"]),
    *each("retention", "work_queue", "Limits", "", 1, None, "workqueue", "interest", "limits"),
    *each("storage", "disk", "memory", "file"),
    *each("discard", "NEW", "oldest", None),
    *each("compression", "zip", None),
    *each("num_replicas", -1, 0, 2, 6),
    *each("max_age", -1, 1000, float(HOUR), "1h"),
    *each("duplicate_window", -1, 1000, 2 * HOUR),
    *each("max_msgs", -2, 1.5, True),
    *each("max_msg_size", -2, 2**31),
    *each("metadata", {"n": 1}, {}),
    *each("no_ack", "yes", 0),
    {"description": "x" * 4097},
    {"discard_new_per_subject": True},
    {"discard_new_per_subject": True, "discard": "new"},
    {"allow_rollup_hdrs": True, "deny_purge": True},
    {"sealed": True},
]
stream_kinds = st.fixed_dictionaries(
    {"retention": of(["limits", "interest", "workqueue"]), "storage": of(["file", "memory"])}
)
stream_options = merged(_STREAM_OPTIONS, 0, 3)
stream_flaws = merged(_STREAM_FLAWS, 1, 2)

_CHANGEABLE = [
    *each("filter_subject", "s.a", "s.a", "s.b", "s.*", ">", "t.a", None),
    {"filter_subject": None, "filter_subjects": ["s.a", "s.c.*"]},
    {"filter_subject": None, "filter_subjects": ["s.b"]},
    *each("max_deliver", 1, 2, 2, 3, -1),
    *each("max_ack_pending", 1, 2, -1),
    {"backoff": [HOUR, 2 * HOUR], "max_deliver": 2},
    {"headers_only": True},
    {"max_batch": 2},
    {"description": "é", "metadata": {"owner": "us"}},
]
_FIXED = [
    *each("ack_policy", "all", "all", "none"),
    *each("deliver_policy", "new", "last"),
    {"deliver_policy": "last_per_subject", "filter_subject": "s.*"},
    *({"deliver_policy": "by_start_sequence", "opt_start_seq": seq} for seq in (2, 9)),
    *({"deliver_policy": "by_start_time", "opt_start_time": time} for time in (LONG_AGO, FAR_AHEAD)),
    *each("deliver_subject", "out.1", "out.1", "out.2"),
    {"deliver_subject": "out.1", "deliver_group": "workers"},
    {"deliver_subject": "out.2", "idle_heartbeat": HOUR, "flow_control": True},
    *each("max_waiting", 1, 2),
    {"mem_storage": True, "num_replicas": 1},
]
_CONSUMER_FLAWS = [
    *each("durable_name", "other", "a.b", None),
    *each("name", "other", "one"),
    *each("deliver_policy", "by_start_sequence", "by_start_time", "last_per_subject", "first"),
    *each("opt_start_seq", 3, -1),
    *each("opt_start_time", LONG_AGO, "yesterday", "2001-01-01T00:00:00", 5),
    *each("ack_policy", "none", "Explicit", None),
    *each("ack_wait", float(HOUR), "30s"),
    *each("deliver_subject", "s.a", "out.*", "out..1", "out 1", "out.1", "t.a", None),
    *each("deliver_group", "workers", "others"),
    *each("filter_subject", "s..a", "s.>.a", "s.a", ["s.a"]),
    *each("filter_subjects", ["s.a", "s.*"], ["s.a", "s.a"], ["s.a", ""], ["s..a"], [], ["s.b"]),
    *each("backoff", [HOUR] * 3, [HOUR], []),
    *each("max_deliver", 2, -2),
    *each("max_ack_pending", 5, -2),
    *each("max_waiting", -1, 3),
    *each("max_batch", -1),
    *each("idle_heartbeat", 1000, HOUR),
    *each("num_replicas", -1, 3),
    *each("replay_policy", "fast", "original"),
    {"flow_control": True},
    {"description": "x" * 4097},
    {"metadata": {"n": 1}},
    {"rate_limit_bps": 8},
]
consumer_options = merged(_CHANGEABLE + _FIXED, 0, 3)
consumer_changes = merged([*_CHANGEABLE, *each("deliver_subject", "out.1", "out.2")], 1, 2)
consumer_flaws = merged(_CONSUMER_FLAWS + _FIXED, 1, 2)
consumer_addresses = of(
    ["CREATE.{stream}.{name}"] * 3
    + ["DURABLE.CREATE.{stream}.{name}"] * 2
    + ["CREATE.{stream}.{name}.s.a", "CREATE.{stream}", "CREATE.{stream}.a/b", "CREATE.none.{name}"]
)
consumer_requests = of([{}, {}, *each("action", "create", "update", "", "replace"), *each("stream_name", "T", None)])

headers = merged(
    [
        *each("Nats-Msg-Id", "x", "x", "y", ""),
        *each("Nats-Expected-Stream", "S", "T"),
        *each("Nats-Expected-Last-Sequence", "0", "1", "2", "02", "two"),
        *each("Nats-Expected-Last-Subject-Sequence", "0", "1", "2", ""),
        *each("Nats-Expected-Last-Msg-Id", "x", "y"),
        *each("Nats-Rollup", "sub", "sub", "all", "ALL", "some"),
        {"nats-msg-id": "x"},
        {"Old-Nats-Msg-Id": "y"},
        {"Colour": "red"},
        {"Nats-TTL": "1s"},
    ],
    1,
    2,
)
pulls = of([b"", b"2", b"many"]) | st.builds(
    lambda batch, rest: {"batch": batch} | rest,
    of([1, 1, 2, 3, 10, 0]),
    of(
        [
            *each("expires", HOUR, HOUR, HOUR, 0, -1),
            *each("no_wait", True, True),
            {"no_wait": True, "expires": HOUR},
            {"expires": HOUR, "idle_heartbeat": HOUR // 2},
            {"expires": HOUR, "idle_heartbeat": HOUR // 2 + 1},
            {"idle_heartbeat": HOUR},
            {"max_bytes": 100},
        ]
    ),
)
words = of(
    [b"+ACK"] * 3
    + [b"-NAK", EXPIRE] * 3
    + [b"", b"+OK", b"+TERM", b"+TERM no use", b"+WPI", b'-NAK {"delay": %d}' % HOUR, b"-NAK {", b"+ACK ", b"ack"]
)
purges = of([None, b"[]"]) | st.fixed_dictionaries({}, optional={"filter": patterns, "seq": numbers, "keep": numbers})
deletions = of([None, {"seq": -1}]) | st.fixed_dictionaries({"seq": numbers}, optional={"no_erase": st.booleans()})
lookup_calls = of(["STREAM.MSG.GET.S", "STREAM.MSG.GET.T", "DIRECT.GET.S", "DIRECT.GET.S.s.a"])
lookups = of([None, b"{"]) | st.fixed_dictionaries(
    {}, optional={"seq": numbers, "last_by_subj": patterns, "next_by_subj": patterns}
)
questions = st.one_of(
    st.tuples(
        of(["STREAM.INFO.S", "STREAM.INFO.T"]),
        st.fixed_dictionaries(
            {}, optional={"subjects_filter": patterns, "deleted_details": st.booleans(), "offset": numbers}
        ),
    ),
    st.tuples(
        of(["STREAM.NAMES", "STREAM.LIST"]),
        st.fixed_dictionaries({}, optional={"subject": patterns, "offset": numbers}),
    ),
    st.tuples(of(["CONSUMER.NAMES.S", "CONSUMER.LIST.S", "CONSUMER.NAMES.T"]), of([None, {"offset": 1}, b"?"])),
    st.tuples(of(["CONSUMER.INFO.S.one", "CONSUMER.INFO.T.one", "INFO"]), of([None, {}])),
    st.tuples(of(["CONSUMER.INFO.S.one", "CONSUMER.DELETE.S.one", "STREAM.DELETE.S"]), st.just({"force": True})),
)
subscriptions = of(
    [
        ("out.1", ""),
        ("out.1", ""),
        ("out.2", ""),
        ("out.1", "workers"),
        ("out.1", "others"),
        ("out.*", ""),
        ("inbox.1.>", ""),
        ("inbox.2.>", ""),
    ]
)

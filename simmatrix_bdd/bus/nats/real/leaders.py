"""Whether a JetStream cluster can work: the cluster itself, each stream and each consumer need a leader."""

from collections.abc import Iterator, Mapping

from ..consumers import Json, Reports, streams_in


def missing_leader(reports: Reports) -> str | None:
    """What has yet to happen, according to the reports of all brokers."""
    leaders = {(report.get("meta_cluster") or {}).get("leader", "") for report in reports.values()}
    leader = leaders.pop()
    if leaders or leader not in reports:
        return "JetStream to elect a leader"
    followers = reports[leader]["meta_cluster"].get("replicas") or []
    if sum(bool(follower.get("current")) for follower in followers) < len(reports) - 1:
        return "every broker to join JetStream"
    groups = [(broker, *group) for broker, report in reports.items() for group in _groups(report)]
    led = {what for broker, what, cluster in groups if cluster.get("leader") == broker}
    return next((f"{what} to elect a leader" for _, what, _ in groups if what not in led), None)


def _groups(report: Json) -> Iterator[tuple[str, Mapping[str, object]]]:
    for stream in streams_in(report):
        yield f"the stream {stream['name']}", stream.get("cluster") or {}
        for consumer in stream.get("consumer_detail") or []:
            yield f"the consumer {consumer['name']} of {stream['name']}", consumer.get("cluster") or {}

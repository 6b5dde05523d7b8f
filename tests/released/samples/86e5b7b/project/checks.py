"""A validator of the project's own, which reads every documented member of the view."""


class SmallMessages:
    def __init__(self, limit):
        self.limit = limit

    def check(self, view):
        big = [message.subject for message in view.messages if len(message.payload) > self.limit]
        assert not big, f"too big: {big}"
        seen = [view.signals, view.deliveries, view.events, view.output]
        stored = [view.rows("records"), view.query("rooms"), view.query("SELECT id FROM events")]
        return f"looked at {sum(len(part) for part in seen + stored)} things"

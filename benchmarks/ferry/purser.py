"""Writes a notice to the passenger for each event, and keeps the crew's manifest."""

from plumbing import Record, follow_bookings, transaction


def wording(event: Record) -> str:
    extras = ", ".join(event["extras"]) or "no extras"
    trip = f"{event['seats']} on the {event['sailing']} sailing, with {extras}"
    return f"Dear {event['passenger']}, your booking is {event['kind']}: {trip}."


async def handle(event: Record) -> None:
    with transaction() as db:
        db.execute("INSERT OR IGNORE INTO notices VALUES (?, ?, ?)", [event["id"], event["version"], wording(event)])
        db.execute(
            "INSERT OR REPLACE INTO manifest SELECT :id, :version, :passenger, :note, :sailing, :seats, :status"
            " WHERE NOT EXISTS (SELECT * FROM manifest WHERE booking = :id AND version >= :version)",
            event,
        )


async def main() -> None:
    await follow_bookings("purser", handle)

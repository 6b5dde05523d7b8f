"""The usual remedies that several troubles share."""

IDEMPOTENT = (
    "Make the handler idempotent. Give each row a unique key from the message's id and insert it only if it is new, "
    "or note the id in the same transaction as the work. Give each call an idempotency key from that id."
)
OUTBOX = (
    "Save the outgoing message in an outbox table, in the same transaction as the row, and publish from there, "
    "also after a start. Or take the input through JetStream, acknowledge it last, and publish on every delivery, "
    "even if the row is there already."
)
DELIVERIES = "If work is missing, max_deliver has to leave a delivery after the trouble, and after any lease has ended."
REMEMBER = "Keep what the agent has to remember, and its timers, in a store, and load them at each start."
ATOMIC = (
    "Read and write in one step: UPDATE ... SET n = n + 1 WHERE ..., a unique constraint, or a transaction that "
    "locks the row first. Keep what instances share in a store, and not in their memory."
)

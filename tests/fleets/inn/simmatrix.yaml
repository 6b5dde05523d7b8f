version: 1
fleet: inn
env: {BUS: "{{ nats_url }}", DB: "{{ db_path }}"}
bus: {jetstream: true, streams: {MAIL: [mail]}}
database: {schema: inn.sql}
signal:
  description: a booking
  subject: desk.book
  request: true
  payload: {id: "{{ id }}", guest: Ada, phone: "123", price: 80.00}
  vary:
    guest: {type: string, minLength: 1, maxLength: 20}
    phone: {type: [string, "null"], pattern: "^[0-9]{3,9}$"}
    price: {type: number, minimum: 0.01, maximum: 999, multipleOf: 0.01}
signals:
  pay:
    description: its payment
    subject: desk.pay
    payload: {booking: "{{ earlier.signal.answer.booking }}"}
    may_refuse: [409]
  cancel:
    description: its cancellation
    subject: desk.cancel
    payload: {booking: "{{ earlier.signal.answer.booking }}"}
    may_refuse: [409]
  mail: {subject: mail, request: false, payload: {id: "{{ id }}"}}
journeys:
  A guest cancels: [signal, pay, cancel]
  A guest pays too late: [signal, {wait: 1h}, pay]
promises:
  always:
    A booking is as it was asked for: >
      SELECT * FROM signals JOIN bookings ON id = json_extract(payload, '$.id')
      WHERE guest IS NOT json_extract(payload, '$.guest') OR cents IS NOT 100 * json_extract(payload, '$.price')
    A booking is refunded once: SELECT booking FROM refunds GROUP BY booking HAVING count(*) > 1
    A paid booking does not expire: >
      SELECT * FROM signals JOIN bookings ON id = json_extract(payload, '$.booking')
      WHERE name = 'pay' AND accepted AND status = 'expired'
  when_healthy:
    No hold is overdue: SELECT * FROM bookings WHERE status = 'held' AND until < datetime('now', '-2 minutes')
  sometimes:
    A booking is refunded: SELECT * FROM refunds
agents:
  desk: {python: "inn:desk", survives: [restarts]}
  mailer: {python: "inn:mailer", survives: [duplicates, crashes, errors]}

from behave import then


@then('the alarm names the room "{room}"')
def alarm_names_the_room(context, room):
    messages = context.simmatrix.fleet.snapshot.messages
    rooms = [message.json()["room"] for message in messages if message.subject == "fire.alarm"]
    assert rooms == [room], f"the alarms name {rooms}"

from behave import when
from behave.runner import Context


@when('a microphone hears "{calls}"')
def hears(context: Context, calls: str) -> None:
    context.simmatrix.fleet.signal(call=calls)

"""Finds out what happened, with a model that may look into the customer's history."""

import json

from openai import AsyncOpenAI

from . import desk

ROUNDS = 4
COUNT_TICKETS = {
    "name": "count_tickets",
    "description": "How many tickets a customer has opened",
    "parameters": {"type": "object", "properties": {"customer": {"type": "integer"}}, "required": ["customer"]},
}
model = AsyncOpenAI(base_url=f"{desk.MODEL_URL}/v1", api_key=desk.MODEL_KEY, timeout=desk.MODEL_TIMEOUT)


def count_tickets(customer: int) -> str:
    ((count,),) = desk.sql("SELECT count(DISTINCT ticket) FROM work WHERE customer = ?", customer)
    return f"tickets so far: {count}"


async def research(assignment: desk.Job) -> str:
    messages = [
        {"role": "system", "content": "You research support tickets."},
        {"role": "user", "content": f"Customer {assignment['customer']}: {assignment['text']}"},
    ]
    for _ in range(ROUNDS):
        tools = [{"type": "function", "function": COUNT_TICKETS}]
        async with model.chat.completions.stream(model="large-model", messages=messages, tools=tools) as stream:
            answer = (await stream.get_final_completion()).choices[0].message
        if not answer.tool_calls:
            return answer.content
        for call in answer.tool_calls:
            function = {"name": call.function.name, "arguments": call.function.arguments}
            result = count_tickets(**json.loads(call.function.arguments))
            messages += [
                {"role": "assistant", "tool_calls": [{"id": call.id, "type": "function", "function": function}]},
                {"role": "tool", "tool_call_id": call.id, "content": result},
            ]
    return "nothing found"


async def main() -> None:
    await desk.work("assignment", "finding", research)

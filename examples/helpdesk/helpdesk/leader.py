"""Rates each ticket and assigns it. A ticket that the model cannot rate is assigned all the same."""

from openai import APIError, AsyncOpenAI

from . import desk

RATINGS = ("urgent", "routine")
model = AsyncOpenAI(base_url=f"{desk.MODEL_URL}/v1", api_key=desk.MODEL_KEY, timeout=desk.MODEL_TIMEOUT, max_retries=1)


async def rate(ticket: desk.Job) -> str:
    messages = [
        {"role": "system", "content": f"Rate this ticket in one word: {' or '.join(RATINGS)}."},
        {"role": "user", "content": ticket["text"]},
    ]
    try:
        completion = await model.chat.completions.create(model="triage-model", messages=messages)
    except (APIError, ValueError):
        return "unrated"
    rating = completion.choices[0].message.content
    return rating if rating in RATINGS else "unrated"


async def main() -> None:
    await desk.work("ticket", "assignment", rate)

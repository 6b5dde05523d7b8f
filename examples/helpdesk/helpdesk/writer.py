"""Drafts an answer with a local model, which not every machine has."""

from ollama import AsyncClient

from . import desk

model = AsyncClient(host=desk.MODEL_URL, timeout=desk.MODEL_TIMEOUT)


async def draft(assignment: desk.Job) -> str:
    messages = [
        {"role": "system", "content": f"Draft an answer. The ticket is {assignment['assignment']}."},
        {"role": "user", "content": assignment["text"]},
    ]
    return "".join([part.message.content async for part in await model.chat("local-model", messages, stream=True)])


async def main() -> None:
    await desk.work("assignment", "draft", draft)

"""Serves an endpoint, and posts each job from the bus to it."""

import asyncio
import os
from contextlib import asynccontextmanager
from typing import Annotated

import httpx
import ledger
import uvicorn
from fastapi import Depends, FastAPI
from with_anyio import consume


@asynccontextmanager
async def lifespan(app):
    async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://clerk") as client:

        async def post(job):
            (await client.post("/" + os.environ["HANDLER"], json=job)).raise_for_status()

        consuming = asyncio.create_task(consume(post))
        yield
        consuming.cancel()


app = FastAPI(lifespan=lifespan)


def books():
    yield ledger


@app.post("/def")
def blocking(job: dict, books: Annotated[object, Depends(books)]):
    books.book(job)


@app.post("/async")
async def awaiting(job: dict, books: Annotated[object, Depends(books)]):
    await books.book_async(job)


def main():
    uvicorn.run(app, port=int(os.environ["PORT"]))

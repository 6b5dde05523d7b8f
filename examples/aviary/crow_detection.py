"""Knows crows only, and no taxonomy."""

import asyncio

from .classifier import classify

VOCABULARY = {
    "american-crow": {"species_code": "crow", "call_type": "caw", "confidence": 0.85},
}


async def main() -> None:
    await classify("aviary.detection.crow", "crow.analyzed", VOCABULARY)


if __name__ == "__main__":
    asyncio.run(main())

"""Names birds, with their taxonomy."""

import asyncio

from .classifier import classify

VOCABULARY = {
    "american-crow": {"species_code": "corvus", "scientific_name": "Corvus brachyrhynchos", "confidence": 0.93},
    "american-robin": {"species_code": "turdus", "scientific_name": "Turdus migratorius", "confidence": 0.88},
}


async def main() -> None:
    await classify("aviary.detection.bird", "species.detected", VOCABULARY)


if __name__ == "__main__":
    asyncio.run(main())

"""Tags everyday sounds with AudioSet classes."""

import asyncio

from .classifier import classify

VOCABULARY = {
    "american-crow": {"species_code": "audioset_crow", "confidence": 0.61},
    "dog-bark": {"species_code": "audioset_dog", "confidence": 0.77},
}


async def main() -> None:
    await classify("aviary.detection.audio", "audio.classified", VOCABULARY)


if __name__ == "__main__":
    asyncio.run(main())

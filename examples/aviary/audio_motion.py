"""A microphone: it notices a sound and passes the clip on, without knowing what made it."""

import asyncio
import uuid

from . import settings, store
from .service import Event, Service


async def main() -> None:
    service = Service()

    async def on_sound(sound: Event) -> None:
        motion = {
            "event_id": str(uuid.uuid4()),
            "detection_type": "audio.motion",
            "sensor_id": settings.INSTANCE_ID,
            "heard_at": sound["heard_at"],
            "clip": sound["call"],
            "root_event_id": sound["id"],
            "source_event_id": sound["id"],
        }
        store.save_detection(motion)
        await service.publish("aviary.audio.motion", motion)

    await service.run("aviary.sound", on_sound)


if __name__ == "__main__":
    asyncio.run(main())

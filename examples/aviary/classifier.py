"""What the classifiers share. A clip stands for its audio: it names the calls in it, joined by `+`."""

import uuid

from . import store
from .service import Event, Service


async def classify(subject: str, detection_type: str, vocabulary: dict[str, Event]) -> None:
    """Report each call in a clip that `vocabulary` knows."""
    service = Service()

    async def on_motion(motion: Event) -> None:
        for call in str(motion["clip"]).split("+"):
            if call in vocabulary:
                detection = {
                    "event_id": str(uuid.uuid4()),
                    "detection_type": detection_type,
                    "sensor_id": motion["sensor_id"],
                    "heard_at": motion["heard_at"],
                    "root_event_id": motion["root_event_id"],
                    "source_event_id": motion["event_id"],
                } | vocabulary[call]
                store.save_detection(detection)
                await service.publish(subject, detection)

    await service.run("aviary.audio.motion", on_motion)

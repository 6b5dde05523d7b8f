"""Fuses detections that overlap in time and name the same animal into one entity."""

import asyncio
import uuid
from dataclasses import dataclass, field
from datetime import datetime

from . import settings, store
from .service import Event, Service

SAME_ANIMAL = {"corvus": "crow", "crow": "crow", "audioset_crow": "crow"}
CLIP_SECONDS = 3.0


@dataclass(eq=False)
class Sighting:
    animal: str
    heard_at: float
    evidence: list[Event] = field(default_factory=list)


class Correlator:
    def __init__(self, service: Service) -> None:
        self.service = service
        self.open: dict[Sighting, asyncio.Task[None]] = {}

    async def on_detection(self, detection: Event) -> None:
        animal = SAME_ANIMAL.get(detection["species_code"], detection["species_code"])
        heard_at = datetime.fromisoformat(detection["heard_at"]).timestamp()
        piece = detection | {"confidence": float(detection["confidence"]), "sensor_id": str(detection["sensor_id"])}
        self.sighting_of(animal, heard_at).evidence.append(piece)

    def sighting_of(self, animal: str, heard_at: float) -> Sighting:
        for sighting in self.open:
            if sighting.animal == animal and abs(sighting.heard_at - heard_at) <= CLIP_SECONDS:
                return sighting
        sighting = Sighting(animal, heard_at)
        self.open[sighting] = asyncio.create_task(self.close_later(sighting))
        return sighting

    async def close_later(self, sighting: Sighting) -> None:
        await asyncio.sleep(settings.WINDOW_SECONDS)
        await self.close(sighting)

    async def close(self, sighting: Sighting) -> None:
        del self.open[sighting]
        best = max(sighting.evidence, key=lambda piece: piece["confidence"])
        entity = {
            "entity_id": str(uuid.uuid4()),
            "species": best["species_code"],
            "confidence": best["confidence"],
            "sensor_ids": sorted({piece["sensor_id"] for piece in sighting.evidence}),
            "evidence": sighting.evidence,
        }
        store.save_entity(entity)
        await self.service.publish("aviary.entities", entity)

    async def flush(self) -> None:
        for timer in self.open.values():
            timer.cancel()
        for sighting in list(self.open):
            await self.close(sighting)


async def main() -> None:
    service = Service()
    correlator = Correlator(service)
    await service.run("aviary.detection.*", correlator.on_detection, before_exit=correlator.flush)


if __name__ == "__main__":
    asyncio.run(main())

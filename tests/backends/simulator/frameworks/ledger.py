"""Books a job once, through SQLAlchemy. With FORGETFUL set, it remembers only in memory what it has booked."""

import os

from sqlalchemy import create_engine, select
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column

blocking_engine = create_engine("sqlite:///" + os.environ["DB"])
async_engine = create_async_engine("sqlite+aiosqlite:///" + os.environ["DB"])
booked_here = set()


class Base(DeclarativeBase):
    pass


class Booking(Base):
    __tablename__ = "bookings"
    line: Mapped[int] = mapped_column(primary_key=True)
    job: Mapped[str]
    number: Mapped[int]


def _book(session, job):
    booked = booked_here if os.environ.get("FORGETFUL") else set(session.scalars(select(Booking.job)))
    if job["id"] not in booked:
        session.add(Booking(job=job["id"], number=len(booked) + 1))
        session.commit()
        booked_here.add(job["id"])


def book(job):
    with Session(blocking_engine) as session:
        _book(session, job)


async def book_async(job):
    async with AsyncSession(async_engine) as session:
        await session.run_sync(_book, job)

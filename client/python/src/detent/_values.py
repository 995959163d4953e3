"""Triggers and times, made from Python's own types."""

from datetime import datetime, timedelta, timezone

from google.protobuf.duration_pb2 import Duration
from google.protobuf.timestamp_pb2 import Timestamp

from detent import v1


def timestamp(time: datetime) -> Timestamp:
    """Raises ValueError for a time without a zone, which would differ from host to host."""
    if time.utcoffset() is None:
        raise ValueError(f"{time} has no time zone; give it one, as in datetime.now(timezone.utc)")
    message = Timestamp()
    message.FromDatetime(time.astimezone(timezone.utc))
    return message


def duration(span: timedelta | float) -> Duration:
    """A number is seconds."""
    message = Duration()
    message.FromTimedelta(span if isinstance(span, timedelta) else timedelta(seconds=span))
    return message


def at(time: datetime, *, name: str = "") -> v1.Trigger:
    """A trigger that fires once."""
    return v1.Trigger(name=name, at=timestamp(time))


def every(interval: timedelta | float, *, times: int | None = None, name: str = "") -> v1.Trigger:
    """A trigger that fires now and then at `interval`: `times` in all, or for ever."""
    if times is not None and times < 1:
        raise ValueError(f"times is {times}; give at least 1, or None for no end")
    repeats = None if times is None else times - 1
    schedule = v1.SimpleSchedule(interval=duration(interval), repeat_count=repeats)
    return v1.Trigger(name=name, simple=schedule)


def cron(expression: str, time_zone: str = "", *, name: str = "") -> v1.Trigger:
    """A trigger that fires whenever `expression` matches the time in `time_zone`, or in UTC."""
    return v1.Trigger(name=name, cron=v1.CronSchedule(expression=expression, time_zone=time_zone))

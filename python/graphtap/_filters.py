"""Turns Python's values for a path and its filters into the text that the command would take."""

from __future__ import annotations

import datetime
import numbers
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any, TypedDict, Union

from . import _native

Path = Union[str, bytes, "os.PathLike[str]"]
Texts = Union[str, Iterable[str]]
Time = Union[str, float, datetime.date, datetime.timedelta]


class Filters(TypedDict, total=False):
    """The command's filters. A list gives alternatives, and None is the same as no filter."""

    run: Texts | None
    tag: Texts | None
    kind: Texts | None
    node: Texts | None
    step: int | str | range | tuple[int | None, int | None] | None
    since: Time | None
    until: Time | None
    grep: Texts | None
    failures: bool | None
    request: Texts | None
    trace_id: Texts | None
    header: Texts | Mapping[str, str] | None
    status: int | str | Iterable[int | str] | None
    version: int | str | Iterable[int] | None
    slower_than: str | float | datetime.timedelta | None


def absolute_path(path: Path) -> bytes:
    """A table is read later, perhaps after the working directory has changed."""
    encoded = os.fsencode(path)
    if not encoded:
        raise ValueError("the path is empty")
    if re.match(rb"\w+://", encoded):
        return encoded
    return os.path.join(os.getcwdb(), os.path.expanduser(encoded))


def _time_text(time: Any) -> str:
    if isinstance(time, datetime.datetime):
        # pandas counts a time with no zone as UTC, where Python and the command take it as local.
        return f"@{datetime.datetime.timestamp(time):.6f}"
    if isinstance(time, datetime.timedelta):
        return f"{time.total_seconds():.6f}s"
    return f"@{float(time)!r}" if isinstance(time, numbers.Real) else str(time)


def _step_text(step: Any) -> str:
    if isinstance(step, range) and step.step == 1:
        step = (step.start, step.stop - 1)
    if isinstance(step, tuple) and len(step) == 2:
        return ":".join("" if end is None else str(end) for end in step)
    return str(step)


def _texts_of(name: str, value: Any) -> list[str]:
    if name in ("since", "until"):
        return [_time_text(value)]
    if name == "step":
        return [_step_text(value)]
    if name == "slower_than":
        return [f"{float(value):.9f}s" if isinstance(value, numbers.Real) else _time_text(value)]
    if isinstance(value, Mapping):
        return [f"{key}={text}" for key, text in value.items()]
    if isinstance(value, (str, bytes)) or not isinstance(value, Iterable):
        value = [value]
    return [os.fsdecode(item) if isinstance(item, bytes) else str(item) for item in value]


def filter_texts(filters: Mapping[str, Any]) -> dict[str, list[str]]:
    texts: dict[str, list[str]] = {}
    for name, value in filters.items():
        if name not in Filters.__annotations__:
            raise TypeError(f"{name!r} is not one of the filters "
                            + ", ".join(Filters.__annotations__))
        if value is None or (name == "failures" and not value):
            continue
        texts[name] = _texts_of(name, value)
        if not texts[name]:
            raise ValueError(f"{name} is an empty list; for no filter, give None")
    return texts


def open_log(path: Path, texts: Mapping[str, list[str]], follow: bool = False) -> _native.Log:
    encoded = {name: [os.fsencode(text) for text in values] for name, values in texts.items()}
    return _native.Log(absolute_path(path), encoded, follow)


def column_names(columns: Texts | None) -> list[str]:
    return [columns] if isinstance(columns, str) else list(columns if columns is not None else [])

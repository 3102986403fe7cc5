"""Logs as tables."""

from __future__ import annotations

import math
import os
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from . import _native
from ._filters import Filters, Path, Texts, column_names, filter_texts, open_log

if TYPE_CHECKING:
    from typing_extensions import Unpack

FOLLOWED_BYTES = 8 << 20  # About the most that a follower yields at once.


class Table:
    """Rows for pyarrow, pandas, Polars or DuckDB, which take them through Arrow's C interface.

    It can be used any number of times. One from `read` or `wide` reads the files each time.
    """

    def __init__(self, table: _native.Table) -> None:
        self._table = table

    def __arrow_c_schema__(self) -> object:
        return self._table.export_schema()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._table.export_stream()

    def to_arrow(self) -> Any:
        """Returns a pyarrow.Table."""
        import pyarrow
        return pyarrow.table(self)

    def to_pandas(self) -> Any:
        """Returns a pandas.DataFrame, by way of pyarrow. A map becomes a dict."""
        return self.to_arrow().to_pandas(maps_as_pydicts="lossy")

    def __repr__(self) -> str:
        return "<graphtap.Table: call to_pandas() or to_arrow(), or give it to Polars or DuckDB>"


def read(path: Path, *, columns: Texts | None = None, latest: bool = False,
         **filters: Unpack[Filters]) -> Table:
    """Returns a row for each value that passes the filters, as `graphtap cat` would print them.

    `path` is a file, a directory tree, or s3://BUCKET/PREFIX. Unless `columns` names them, the
    columns are those of the kinds that are read. With `latest`, a step that a resumed job repeated
    has only its last attempt. Damage raises a DamageWarning, and the reading goes on.
    """
    return Table(open_log(path, filter_texts(filters)).values(column_names(columns), latest))


def wide(path: Path, *, latest: bool = False, **filters: Unpack[Filters]) -> Table:
    """Returns a row for each run and step, with a column for each tag of scalars."""
    return Table(_open_scalars(path, filters).steps(latest))


def runs(path: Path, **filters: Unpack[Filters]) -> Table:
    """Returns a row for each run, with its hparams and the last value of each scalar."""
    return Table(_open_scalars(path, filters).runs())


def _open_scalars(path: Path, filters: Filters) -> _native.Log:
    if filters.get("kind") not in (None, "scalar"):
        raise ValueError("this table holds only scalars; for other kinds, use read()")
    return open_log(path, filter_texts(filters))


def follow(path: Path, *, cursor: Path | None = None, timeout: float | None = None,
           columns: Texts | None = None, **filters: Unpack[Filters]) -> Iterator[Table]:
    """Yields what the log holds, and then what is added to it, as tables like those of `read`.

    `cursor` is a file that keeps the position for the next call. The position passes a table when
    the loop comes back for the next one, so a table that was not handled in full comes again.
    The loop ends once nothing new has come for `timeout` seconds. By default it never ends.
    """
    texts, names = filter_texts(filters), column_names(columns)
    file = None if cursor is None else os.fsencode(os.path.abspath(cursor))
    live, whole = (open_log(path, texts, follow) for follow in (True, False))
    tail = _native.Tail(live, names, b"", file)
    tail.save_cursor()  # If the file cannot be written, that is best known now.

    def tables() -> Iterator[Table]:
        nonlocal tail
        yield from _yield_tables(tail, math.inf if timeout is None else timeout)
        # A follower waits at bad bytes, in case they are still being written. This pass does not.
        position = tail.cursor()
        del tail  # It holds the cursor's file.
        yield from _yield_tables(_native.Tail(whole, names, position, file), 0)
    return tables()


def _yield_tables(tail: _native.Tail, timeout: float) -> Iterator[Table]:
    deadline = time.monotonic() + timeout
    while True:
        table = tail.read(FOLLOWED_BYTES)
        if table is not None:
            yield Table(table)
            deadline = time.monotonic() + timeout
        tail.save_cursor()
        if table is None:
            if (left := deadline - time.monotonic()) <= 0:
                return
            tail.wait(left)

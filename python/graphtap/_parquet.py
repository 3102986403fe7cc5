"""Converts a log to a Parquet data set, a little at a time.

Each round writes its files in a staging folder, then saves the state, and then moves the files into
place. The state says which round was the last, so after a crash the next call moves that round's
files and deletes any later ones. No row is then lost or repeated.
"""

from __future__ import annotations

import base64
import datetime
import fcntl
import hashlib
import json
import os
import re
from dataclasses import asdict, dataclass
from pathlib import Path as LocalPath
from typing import TYPE_CHECKING, Any

from . import _native
from ._filters import Filters, Path, Texts, absolute_path, column_names, filter_texts, open_log
from ._reading import Table

if TYPE_CHECKING:
    from typing_extensions import Unpack

ROUND_BYTES = 64 << 20
STATE_VERSION = 1
SECONDS_IN_A_DAY = 86400
LAST_DAY = (datetime.date.max - datetime.date(1970, 1, 1)).days
MAX_NAME_BYTES = 255


@dataclass
class _State:
    request: str  # The log, the filters and the columns, which must stay the same.
    version: int = STATE_VERSION
    rounds: int = 0
    cursor: str = ""


def to_parquet(path: Path, out: str | os.PathLike[str], *, columns: Texts | None = None,
               **filters: Unpack[Filters]) -> int:
    """Adds to the directory `out` what the log has gained since the last call for that directory.

    The files are OUT/run=RUN/day=YYYY-MM-DD/part-N.parquet, with days in UTC. Returns the number
    of rows that were added. It needs pyarrow.
    """
    import pyarrow.parquet  # noqa: F401 (Without it, nothing should be created.)
    if "://" in os.fspath(out):
        raise ValueError(f"{out} is not a local directory")
    names = column_names(columns)
    if names:
        names = [name for name in ("run", "wall_time") if name not in names] + names
    texts = filter_texts(filters)
    log = open_log(path, texts)
    log.values(names, False)  # This checks the path and the columns.
    request = json.dumps([os.fsdecode(absolute_path(path)).rstrip("/"), texts, names],
                         sort_keys=True)
    with _DataSet(LocalPath(out), request) as data_set:
        tail = _native.Tail(log, names, base64.b64decode(data_set.state.cursor), None)
        added = 0
        while (table := tail.read(ROUND_BYTES)) is not None:
            added += data_set.stage(Table(table).to_arrow())
            del table  # Or two rounds would be in memory at once.
            data_set.commit(tail.cursor())
        data_set.commit(tail.cursor())
    if tail.unreadable():
        raise OSError(f"{tail.unreadable()}; the other files were converted")
    return added


def _folder_of(run: str, day: int) -> str:
    # These are the characters that Hive's layout escapes. Spark would misread any others' escapes.
    name = "run=" + re.sub(r"""[\x00-\x1f\x7f"#%'*/:=?\\{\[\]^]""",
                           lambda found: f"%{ord(found[0]):02X}", run)
    if len(name.encode()) > MAX_NAME_BYTES:
        raise ValueError(f"the run {run!r} has too long a name for a folder; convert a part of the "
                         "log that is nearer to it")
    return f"{name}/day={datetime.date(1970, 1, 1) + datetime.timedelta(days=day)}"


def _sync(path: LocalPath) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class _DataSet:
    def __init__(self, root: LocalPath, request: str) -> None:
        self.root = root
        # Readers of Parquet pass over a folder whose name starts with an underscore.
        self.own = root / "_graphtap"
        self.state = _State(request)

    def __enter__(self) -> _DataSet:
        if not self.own.exists() and self.root.exists() and any(self.root.iterdir()):
            raise FileExistsError(f"{self.root} has other files; give a new or empty directory")
        # The rows may hold callers' data, which the daemon's own files keep from other users.
        self.root.mkdir(mode=0o750, parents=True, exist_ok=True)
        self.own.mkdir(exist_ok=True)
        self.lock = (self.own / "lock").open("w")
        try:
            fcntl.flock(self.lock, fcntl.LOCK_EX)
            self._load_state()
            self._publish()
        except BaseException:
            self.lock.close()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self.lock.close()

    def _load_state(self) -> None:
        file = self.own / "state.json"
        if not file.exists():
            return
        try:
            saved = _State(**json.loads(file.read_bytes()))
        except (ValueError, TypeError) as error:
            raise ValueError(f"{file} is damaged: {error}") from None
        if saved.version > STATE_VERSION:
            raise ValueError(f"{file} is from a newer graphtap")
        if saved.request != self.state.request:
            raise ValueError(f"{self.root} was made with another log or other filters, "
                             f"{saved.request}; give those, or a new directory")
        self.state = saved

    def stage(self, table: Any) -> int:
        import pyarrow.compute as pc
        import pyarrow.parquet
        days = pc.floor(pc.divide(table["wall_time"], float(SECONDS_IN_A_DAY)))
        is_date = pc.and_(pc.greater_equal(days, 0), pc.less_equal(days, LAST_DAY))
        keys = pyarrow.table({"run": table["run"],
                              "day": pc.if_else(is_date, days, 0).cast("int32"),
                              "row": pc.indices_nonzero(pc.is_valid(days))})
        groups = keys.group_by(["run", "day"], use_threads=False).aggregate([("row", "list")])
        rest = table.drop_columns(["run"])
        for run, day, rows in zip(groups["run"], groups["day"], groups["row_list"]):
            first, count = rows[0].as_py(), len(rows)
            is_unbroken = rows[count - 1].as_py() == first + count - 1
            part = rest.slice(first, count) if is_unbroken else rest.take(rows.values)
            folder = _folder_of(run.as_py(), day.as_py())
            staged = self.own / f"{self.state.rounds}.{hashlib.sha256(folder.encode()).hexdigest()}"
            pyarrow.parquet.write_table(part.replace_schema_metadata({"folder": folder}), staged,
                                        compression="zstd")
            _sync(staged)
        return int(table.num_rows)

    def commit(self, cursor: bytes) -> None:
        self.state.rounds += 1
        self.state.cursor = base64.b64encode(cursor).decode()
        draft = self.own / "state.tmp"
        draft.write_text(json.dumps(asdict(self.state)))
        _sync(draft)
        _sync(self.own)
        draft.replace(self.own / "state.json")
        _sync(self.own)
        self._publish()

    def _publish(self) -> None:
        import pyarrow.parquet
        for staged in self.own.glob("[0-9]*"):
            number = int(staged.stem)
            if number >= self.state.rounds:
                staged.unlink()
                continue
            folder = self.root / pyarrow.parquet.read_schema(staged).metadata[b"folder"].decode()
            folder.mkdir(parents=True, exist_ok=True)
            staged.replace(folder / f"part-{number:08}.parquet")

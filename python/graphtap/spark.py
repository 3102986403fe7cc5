"""A data source for PySpark 4: spark.read.format("graphtap").option("kind", "request").load(PATH).

The driver lists the log, and leaves out the files that cannot match. The executors read the rest.
"""

from __future__ import annotations

import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pyarrow
from pyspark.sql.datasource import DataSource, DataSourceReader, InputPartition
from pyspark.sql.pandas.types import from_arrow_schema

from ._filters import absolute_path, filter_texts, open_log
from ._reading import Table

if TYPE_CHECKING:
    from ._native import FileOfRun

# Small files share a partition up to this size, and each also counts for the cost of opening it.
PARTITION_BYTES = 32 << 20
OPENING_BYTES = 256 << 10


def _signed(kind: Any) -> Any:
    """Returns the Arrow type with no unsigned integers in it, as Spark has none."""
    if pyarrow.types.is_struct(kind):
        return pyarrow.struct([field.with_type(_signed(field.type)) for field in kind])
    if pyarrow.types.is_map(kind):
        return pyarrow.map_(kind.key_type, _signed(kind.item_type))
    if pyarrow.types.is_list(kind):
        return pyarrow.list_(_signed(kind.value_type))
    return {pyarrow.uint8(): pyarrow.int16(), pyarrow.uint64(): pyarrow.decimal128(20, 0)}.get(
        kind, kind)


def _option_values(name: str, text: str) -> Any:
    """An option is one string, so alternatives come as a JSON list."""
    if name == "failures":
        if text.lower() not in ("true", "false"):
            raise ValueError(f"failures is {text!r}, and not true or false")
        return text.lower() == "true"
    return json.loads(text) if text.startswith('["') else text


@dataclass
class _Files(InputPartition):
    files: list[FileOfRun]


class _Reader(DataSourceReader):
    def __init__(self, options: Mapping[str, str], columns: list[str] | None) -> None:
        given = {name.lower(): text for name, text in options.items()}
        if "path" not in given or "paths" in given:
            raise ValueError("give load() the path of one log")
        self.path = absolute_path(given.pop("path"))
        self.partition_bytes = int(given.pop("partition_bytes", PARTITION_BYTES))
        named = [name.strip() for name in given.pop("columns", "").split(",") if name.strip()]
        self.columns = columns or named
        self.filters = filter_texts({name: _option_values(name, text)
                                     for name, text in given.items()})
        # A time such as "1h" must be the same moment for every executor.
        for name, seconds in zip(("since", "until"),
                                 open_log(self.path, self.filters).time_range()):
            if math.isfinite(seconds):
                self.filters[name] = [f"@{seconds!r}"]

    def _read(self, files: list[FileOfRun]) -> Any:
        table = Table(open_log(self.path, self.filters).read_files(files, self.columns))
        return pyarrow.RecordBatchReader.from_stream(table)

    def arrow_schema(self) -> Any:
        return pyarrow.schema(_signed(pyarrow.struct(self._read([]).schema)))

    def partitions(self) -> list[_Files]:
        groups, room = [_Files([])], self.partition_bytes
        for file, size in open_log(self.path, self.filters).list_files():
            if groups[-1].files and size + OPENING_BYTES > room:
                groups.append(_Files([]))
                room = self.partition_bytes
            groups[-1].files.append(file)
            room -= size + OPENING_BYTES
        return groups

    def read(self, partition: _Files) -> Iterator[Any]:
        schema = self.arrow_schema()
        for batch in self._read(partition.files):
            yield batch if batch.schema == schema else batch.cast(schema)


class GraphtapDataSource(DataSource):
    @classmethod
    def name(cls) -> str:
        return "graphtap"

    def schema(self) -> Any:
        return from_arrow_schema(_Reader(self.options, None).arrow_schema())

    def reader(self, schema: Any) -> _Reader:
        return _Reader(self.options, schema.fieldNames())

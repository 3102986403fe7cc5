"""to_parquet(), read back by DuckDB."""

from pathlib import Path
from unittest import mock

import duckdb
import graphtap
import records
from graphtap import _parquet
from package_case import FILE, PackageCase

DAY = 86400


def stored():
    return duckdb.sql("select run, day::text, step from read_parquet('out/*/*/*.parquet') "
                      "order by all").fetchall()


class ParquetTest(PackageCase):
    def test_it_partitions_by_run_and_day_and_adds_only_what_is_new(self):
        def point(step, day):
            return records.scalar(step, wall_time=DAY * day + 1)
        self.write(f"logs/a/é=1/{FILE}", point(0, 1) + point(1, 2) + point(2, 1))
        self.assertEqual(graphtap.to_parquet("logs", "out"), 3)
        self.write(f"logs/a/é=1/{FILE}", point(3, 2), "ab")
        self.assertEqual([graphtap.to_parquet("logs", "out") for _ in range(2)], [1, 0])
        self.assertEqual(stored(), [("a/é=1", "1970-01-02", 0), ("a/é=1", "1970-01-02", 2),
                                    ("a/é=1", "1970-01-03", 1), ("a/é=1", "1970-01-03", 3)])

    def test_a_crash_at_any_point_neither_loses_nor_repeats_a_row(self):
        for run in "abc":
            self.write(f"logs/{run}/{FILE}", records.scalars(range(3)))
        replace, crashes = Path.replace, 0

        def replace_until_the_crash(path, target):
            if next(calls) == crashes:
                raise KeyboardInterrupt
            return replace(path, target)

        while True:
            calls, out = iter(range(100)), f"out{crashes}"
            try:
                with (mock.patch.object(Path, "replace", replace_until_the_crash),
                      mock.patch.object(_parquet, "ROUND_BYTES", 1)):
                    graphtap.to_parquet("logs", out)
                break
            except KeyboardInterrupt:
                crashes += 1
            graphtap.to_parquet("logs", out)
            self.assertEqual(duckdb.sql(f"select run, step from '{out}/*/*/*.parquet' order by all")
                             .fetchall(), [(run, step) for run in "abc" for step in range(3)])
        self.assertGreater(crashes, 5)

    def test_it_keeps_out_of_other_data(self):
        self.write(f"logs/a/{FILE}", records.scalars(range(3)))
        with self.assertRaisesRegex(FileExistsError, "other files"):
            graphtap.to_parquet("logs", "logs")
        graphtap.to_parquet("logs", "out", kind="scalar")
        for path, filters in [("logs", {}), ("logs/a", {"kind": "scalar"})]:
            with self.assertRaisesRegex(ValueError, "another log or other filters"):
                graphtap.to_parquet(path, "out", **filters)

"""Runs the code of docs/python.md and docs/recipes.md, on a real daemon's log."""

import contextlib
import importlib.util
import io
import os
import sys
import tempfile
import unittest
from collections import Counter
from unittest import mock

import graphtap
from harness import DAEMON, ROOT, job
from package_case import PackageCase
from service import line_model
from stores import WEED, Seaweed, environment
from test_manual import blocks


def run_blocks(page, wanted):
    """Returns the variables that they leave."""
    variables = {}
    with contextlib.redirect_stdout(io.StringIO()):
        for source in filter(wanted, blocks(ROOT / "docs" / page, "python")):
            exec(source, variables)
    return variables


def is_for_spark(source):
    return "spark" in source


class RecipeTest(PackageCase):
    def record_traffic(self):
        self.publish("m/1", line_model())
        self.serve('record_requests = "all"')
        for number in range(4):
            self.predict({"instances": [float(number)]}, f"r{number}")
        self.stop(self.daemon)

    def test_the_guide(self):
        self.record_traffic()
        left = run_blocks("python.md", lambda source: not is_for_spark(source))
        self.assertEqual(len(left["frame"]), 100)
        self.assertTrue(list(self.dir.glob("parquet/run=m/day=*/*.parquet")))

    def test_the_recipes(self):
        self.record_traffic()
        self.write("labels.csv", "request_id,label\nr0,0\nr1,1\nr2,1\nr3,1\nunknown,0\n")
        for number in range(8):
            with graphtap.SummaryWriter(f"sweep/{number}") as writer:
                writer.add_hparams({"learning_rate": number / 10}, {}, run_name=".")
                writer.add_scalar("val/loss", abs(number - 3.25), 1)
        left = run_blocks("recipes.md", lambda source: not is_for_spark(source))
        self.assertEqual(left["latency"]["requests"].sum(), 4)
        self.assertEqual(list(left["best"]["run"]), ["3", "4", "2", "5", "1"])
        self.assertEqual(list(left["accuracy"]), [0.75])

    @unittest.skipUnless(WEED and importlib.util.find_spec("pyspark"),
                         "SKIPPED: Spark is tried outside CI; see docs/developing.md")
    def test_spark_reads_a_fleet_with_two_executors(self):
        from pyspark.sql import SparkSession
        store = Seaweed(self.enterContext(tempfile.TemporaryDirectory()))
        self.addCleanup(store.kill)
        self.enterContext(
            mock.patch.dict(
                os.environ,
                environment(store.port, self.dir, PYTHONPATH=os.environ["PYTHONPATH"],
                            PYSPARK_PYTHON=sys.executable, LANG="C.UTF-8",
                            SPARK_LOCAL_IP="127.0.0.1", SPARK_SCALA_VERSION="2.13"), clear=True))
        self.publish("m/1", line_model())
        for count, host in enumerate(["web-1", "web-2", "web-3"], 1):
            self.write("c.toml", "\n".join([
                f'logdir = "{host}"\nlisten = "127.0.0.1:0"\n[rotation]\nmax_bytes = "8KiB"',
                f'[upload]\nurl = "s3://logs/fleet"\nhost = "{host}"',
                job("m", "m", "serve = true", 'record_requests = "all"')]))
            self.launch(program=DAEMON)
            for number in range(250 * count):
                self.predict({"instances": [number % 10 - 1.0]}, f"{host}-{number}")
            self.stop(self.daemon)
        spark = (SparkSession.builder.master("local-cluster[2,1,1024]")
                 .config("spark.ui.enabled", "false").getOrCreate())
        self.addCleanup(spark.stop)

        def load(**options):
            return spark.read.format("graphtap").options(**options).load("s3://logs/fleet")

        expected = self.cat("s3://logs/fleet", "--kind", "request")
        requests = load(kind="request", partition_bytes=1)
        self.assertEqual(sorted((row.run, row.request_id, row.status, row.inputs["x"].float32)
                                for row in requests.collect()),
                         sorted((row["run"], row["request_id"], row["value"]["status"],
                                 row["value"]["inputs"]["x"]["elements"]) for row in expected))
        executors = requests.rdd.mapPartitions(lambda _: [os.getppid()]).collect()
        self.assertEqual(len(set(executors)), 2)
        one = load(request="web-2-150", partition_bytes=1)
        self.assertEqual([row.kind for row in one.collect()], ["print", "assert", "request"])
        self.assertLess(one.rdd.getNumPartitions(), len(executors) / 10)
        failures = run_blocks("recipes.md", is_for_spark)["failures"].collect()
        self.assertEqual({row.run: row.failed for row in failures},
                         Counter(row["run"] for row in expected if row["value"]["status"] != 200))

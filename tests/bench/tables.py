"""Times the Python package beside TensorBoard's loader and PyTorch's writer.

Run it with the package installed, in a Python that has pyarrow, TensorBoard and PyTorch. The log is
the one that `run.py read` measures. See docs/benchmarks.md.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import graphtap
import pyarrow
import torch.utils.tensorboard
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
from harness import GRAPHTAP  # noqa: E402


def median_seconds(work, runs=9):
    def timed():
        start = time.perf_counter()
        work()
        return time.perf_counter() - start
    return statistics.median(timed() for _ in range(runs))


def load_in_tensorboard(run):
    loaded = EventAccumulator(str(run), {"scalars": 0, "tensors": 0}).Reload()
    return sum(len(read(tag)) for kind, read in [("scalars", loaded.Scalars),
                                                 ("tensors", loaded.Tensors)]
               for tag in loaded.Tags()[kind])


def measure_reading(logdir):
    def read():
        return pyarrow.table(graphtap.read(logdir, kind="scalar")).num_rows
    count, ours = read(), median_seconds(read)
    verify = median_seconds(lambda: subprocess.run([GRAPHTAP, "verify", logdir], check=True,
                                                   stdout=subprocess.DEVNULL))
    print(f"{count:,} scalars to a table: {ours:.3f} s, {ours / verify:.1f} times verify's"
          f" {verify:.3f} s", flush=True)
    # The loader takes minutes over the whole log, so it gets one run of each form.
    start = time.perf_counter()
    loaded = sum(map(load_in_tensorboard, sorted(logdir.iterdir())[:2]))
    rate = loaded / (time.perf_counter() - start)
    print(f"TensorBoard's loader: {rate:,.0f}/s, which is {count / ours / rate:,.0f} times slower")


def measure_writing():
    def rate(make, calls, **options):
        def write():
            with tempfile.TemporaryDirectory() as logdir, make(logdir, **options) as writer:
                for step in range(calls):
                    writer.add_scalar("train/loss", 1 / (step + 1), step)
        return calls / median_seconds(write, runs=5)
    theirs = rate(torch.utils.tensorboard.SummaryWriter, 20_000)
    for durability in ("written", "buffered"):
        ours = rate(graphtap.SummaryWriter, 200_000, durability=durability)
        print(f"add_scalar, {durability}: {ours:,.0f}/s, {ours / theirs:.0f} times PyTorch's"
              f" {theirs:,.0f}/s", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logdir", type=Path, help="a log of scalars, with a folder for each run")
    measure_reading(parser.parse_args().logdir)
    measure_writing()

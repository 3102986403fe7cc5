"""Times ONNX models beside ONNX Runtime. See docs/benchmarks.md."""

import argparse
import json
import os
import statistics
import subprocess
import time
from pathlib import Path

import numpy as np
import onnxruntime

from run import GRAPHTAP, row


def ours_us(folder, threads, seconds):
    feeds = [f"--feed={path.stem}={path}" for path in folder.glob("*.npy")]
    return json.loads(subprocess.check_output(
        [GRAPHTAP, "bench", folder / "model.onnx", "--signature=serving_default", *feeds,
         f"--threads={threads}", f"--seconds={seconds}", "--format=json"]))["median_us"]


def theirs_us(folder, threads, seconds):
    """With every optimisation, and its inputs bound beforehand so that Python costs the least."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads, options.inter_op_num_threads = threads, 1
    session = onnxruntime.InferenceSession(folder / "model.onnx", options)
    binding = session.io_binding()
    feeds = {path.stem: np.load(path) for path in folder.glob("*.npy")}
    for name, value in feeds.items():
        binding.bind_cpu_input(name, value)
    for output in session.get_outputs():
        binding.bind_output(output.name)
    session.run_with_iobinding(binding)
    times, end = [], time.perf_counter() + seconds
    while (start := time.perf_counter()) < end:
        session.run_with_iobinding(binding)
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, help="from tests/oracle/export_*.py")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=0.6, help="for each side in each round")
    args = parser.parse_args()
    cores = sorted(os.sched_getaffinity(0))
    for threads in (1, 2):
        os.sched_setaffinity(0, cores[:threads])
        ratios = []
        for folder in args.folders:
            rounds = [[side(folder, threads, args.seconds) for side in (ours_us, theirs_us)]
                      for _ in range(args.rounds)]
            ours, theirs = map(statistics.median, zip(*rounds))
            ratios.append(ours / theirs)
            row(folder.name, f"{threads} thread(s)", f"{ours:,.1f} us", f"{theirs:,.1f} us",
                f"{ratios[-1]:.2f}")
        row("Geometric mean", f"{threads} thread(s)", f"{statistics.geometric_mean(ratios):.2f}")


if __name__ == "__main__":
    main()

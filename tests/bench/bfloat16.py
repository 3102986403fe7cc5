"""Times `--precision bfloat16` against float32 and OpenVINO's bfloat16. See docs/benchmarks.md.

usage: bfloat16.py MEASURE_ONNX OPENVINO_ENV CASE...
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

from run import GRAPHTAP, row


def ours_us(case, precision):
    command = [GRAPHTAP, "bench", case / "model.onnx", f"--feed=x={case / 'x.npy'}", "--threads=1",
               "--seconds=0.7", "--format=json", f"--precision={precision}"]
    return json.loads(subprocess.check_output(command))["median_us"]


def main():
    script, openvino, *cases = map(Path, sys.argv[1:])
    # The suite's script holds OpenVINO to float32, and has no option for another precision.
    source = script.read_text()
    assert source.count('b"f32"') == 1
    suite = {"__name__": "suite"}
    exec(source.replace('b"f32"', 'b"bf16"'), suite)
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    for case in cases:
        step = suite["openvino_step"](openvino, case / "model.onnx", {
            "x": np.load(case / "x.npy")
        }, 1)
        rounds = [(ours_us(case, "bfloat16"), ours_us(case, "float32"), suite["median_us"](step,
                                                                                           0.7))
                  for _ in range(5)]
        rounded, exact, peer = map(min, zip(*rounds))
        row(case.name, f"{rounded / 1000:.1f} ms", f"{exact / 1000:.1f} ms",
            f"{rounded / exact:.2f}", f"{peer / 1000:.1f} ms", f"{rounded / peer:.2f}")


if __name__ == "__main__":
    main()

"""Times graphtap against PyTorch and ONNX Runtime on one GPU, at batch 1 and equal precision.

Each time is a whole step, from the input on the host to the output on the host. PyTorch gets
pinned memory, cuDNN's autotuning and the faster of its two image layouts. Each comparison has a
process of its own, so one that fails leaves the others their figures. Exits 1 if the outputs differ
or a target is missed.
"""

import argparse
import importlib.util
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Callable

import numpy as np
import torch
from as_graphdef import as_graphdef
from as_torch import Function, as_torch
from networks import NETWORKS, Array, Network

GRAPHTAP = os.environ.get("GRAPHTAP", "build/bin/graphtap")
MOST_OF_EAGER = 0.5
MOST_FOR_CHECKS = 1.03
# Each with the largest difference allowed, as a share of the largest output.
PRECISIONS = {"float32": 1e-3, "tf32": 2e-2, "float16": 5e-2}
# The most telling come first, in case time runs out.
COMPARISONS = [*(f"{name}/float32" for name in NETWORKS), "checks",
               *(f"{name}/{precision}" for precision in ["tf32", "float16"] for name in NETWORKS)]
SECONDS_FOR_A_COMPARISON = 120


class Model:
    """A network's files, for graphtap."""

    def __init__(self, net: Network, precision: str, folder: Path, asserts: int = 0) -> None:
        self.dtype = "float16" if precision == "float16" else "float32"
        self.sample = net.sample.astype(self.dtype) if net.sample.dtype.kind == "f" else net.sample
        self.folder = folder
        graph = folder / f"graph{asserts}.pb"
        graph.write_bytes(as_graphdef(net, self.sample, self.dtype, asserts))
        np.save(folder / "x.npy", self.sample)
        self.flags = [str(graph), "--feed", f"x={folder / 'x.npy'}", "--fetch", "y"]
        self.flags += ["--device", "gpu", *(["--tf32"] if precision == "tf32" else [])]

    def call(self, *args: str) -> bytes:
        return subprocess.check_output([GRAPHTAP, *args, *self.flags])

    def output(self, steps: int) -> Array:
        self.call("run", "--steps", str(steps), "--out", str(self.folder))
        result: Array = np.load(self.folder / "0.npy")
        return result

    def median_us(self, seconds: float) -> float:
        result = json.loads(self.call("bench", "--seconds", str(seconds), "--format", "json"))
        return float(result["median_us"])


def median_us(step: Callable[[], object], seconds: float) -> float:
    for _ in range(10):
        step()
    times: list[float] = []
    end = time.perf_counter() + seconds
    while (start := time.perf_counter()) < end or not times:
        step()
        times.append(time.perf_counter() - start)
    return 1e6 * statistics.median(times)


def time_torch(forward: Function, x: torch.Tensor, seconds: float) -> tuple[float, float]:
    """Eager, and as a CUDA graph that has both copies in it."""
    x = x.pin_memory()
    on_gpu = x.cuda()
    y = forward(on_gpu).cpu().pin_memory()
    stream = torch.cuda.Stream()

    def start() -> None:
        y.copy_(forward(on_gpu.copy_(x, non_blocking=True)), non_blocking=True)

    def timed(begin: Callable[[], None]) -> float:
        def step() -> None:
            begin()
            stream.synchronize()

        with torch.cuda.stream(stream):
            return median_us(step, seconds)

    eager = timed(start)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        start()
    return eager, timed(graph.replay)


def difference(ours: Array, theirs: Array) -> float:
    return float(np.abs(ours - theirs).max() / np.abs(theirs).max())


def against_onnx_runtime(net: Network, model: Model, ours: Array, precision: str,
                         seconds: float, time_us: float) -> str:
    """It has no target, so whatever goes wrong with it is only reported."""
    if not all(importlib.util.find_spec(name) for name in ["onnx", "onnxruntime"]):
        return "ONNX Runtime is not installed"
    import onnxruntime
    from as_onnx import as_onnx

    provider = "CUDAExecutionProvider" if seconds else "CPUExecutionProvider"
    x = model.sample.transpose(0, 3, 1, 2).copy() if model.sample.ndim == 4 else model.sample
    options = {"use_tf32": int(precision == "tf32")} if seconds else {}
    try:
        session = onnxruntime.InferenceSession(as_onnx(net, x, model.dtype),
                                               providers=[(provider, options)])
        if provider not in session.get_providers():
            return f"ONNX Runtime has no {provider} here"
        error = difference(ours, session.run(None, {"x": x})[0].astype(np.float32))
        if not seconds or not error <= PRECISIONS[precision]:
            return f"ONNX Runtime's output differs by {error:.1e}"
        theirs = median_us(lambda: session.run(None, {"x": x}), seconds)
    except Exception as failure:  # Its errors have no base class of their own.
        return f"ONNX Runtime failed: {failure}"
    return f"{time_us / theirs:.2f} of ONNX Runtime's CUDA provider ({theirs:.0f} us)"


def compare(name: str, precision: str, folder: Path, seconds: float) -> bool:
    net = NETWORKS[name]()
    model = Model(net, precision, folder)
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = precision == "tf32"
    device = "cuda" if seconds else "cpu"
    ours = model.output(steps=5 if seconds else 1).astype(np.float32)  # The fifth is a replay.
    is_image = model.sample.ndim == 4
    error, peers = 0.0, []
    for layout in [torch.contiguous_format, torch.channels_last][:2 if is_image else 1]:
        forward = as_torch(net, device, getattr(torch, model.dtype), layout)
        x = torch.from_numpy(model.sample)
        x = x.permute(0, 3, 1, 2).contiguous(memory_format=layout) if is_image else x
        theirs = forward(x.to(device)).float().cpu().numpy()
        error = float(np.maximum(error, difference(ours, theirs)))
        peers += [time_torch(forward, x, seconds)] if seconds else []
    is_good = error <= PRECISIONS[precision]
    line = f"{name} {precision}: outputs differ by {error:.1e}"
    time_us = model.median_us(seconds) if seconds else 0
    if seconds:
        eager, graphed = map(min, zip(*peers))
        is_good &= time_us <= MOST_OF_EAGER * eager
        line += (f"; {time_us:.0f} us is {time_us / eager:.2f} of eager PyTorch ({eager:.0f} us; "
                 f"target {MOST_OF_EAGER}), {time_us / graphed:.2f} of its CUDA graph "
                 f"({graphed:.0f} us)")
    print("ok    " if is_good else "FAILED", line, flush=True)
    print("      ", against_onnx_runtime(net, model, ours, precision, seconds, time_us), flush=True)
    return is_good


def compare_checks(folder: Path, seconds: float) -> bool:
    net = NETWORKS["resnet50"]()
    plain, checked = (Model(net, "float32", folder, asserts) for asserts in (0, 10))
    is_good = bool(np.allclose(plain.output(1), checked.output(1), rtol=1e-3, atol=1e-3))
    line = "resnet50 with ten asserts and a print"
    if seconds:
        ratio = statistics.median(
            checked.median_us(seconds) / plain.median_us(seconds) for _ in range(3))
        is_good &= ratio < MOST_FOR_CHECKS
        line += f": {ratio:.3f} of the time without (target {MOST_FOR_CHECKS})"
    print("ok    " if is_good else "FAILED", line, flush=True)
    return is_good


def run_here(comparison: str, seconds: float) -> bool:
    torch.backends.cudnn.benchmark = True
    with tempfile.TemporaryDirectory() as folder, torch.inference_mode():
        if comparison == "checks":
            return compare_checks(Path(folder), seconds)
        name, precision = comparison.split("/")
        return compare(name, precision, Path(folder), seconds)


def run_apart(comparison: str, seconds: float) -> bool:
    command = [sys.executable, "-B", __file__, "--seconds", str(seconds), comparison]
    status = subprocess.call(["timeout", "-k", "5", str(SECONDS_FOR_A_COMPARISON), *command])
    if status != 0:
        print(f"FAILED {comparison}:", "out of time" if status == 124 else f"exit status {status}",
              flush=True)
    return status == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=2,
                        help="for each timing (2); 0 only compares outputs, with no GPU")
    parser.add_argument("only", nargs="?", choices=COMPARISONS, help="the one comparison to make")
    args = parser.parse_args()
    is_real = torch.cuda.is_available() and os.environ.get("GRAPHTAP_GPU_BACKEND") != "test"
    if args.seconds and not is_real:
        sys.exit("Timings need a real GPU, for both graphtap and PyTorch.")
    if args.only:
        return 0 if run_here(args.only, args.seconds) else 1
    device = torch.cuda.get_device_name() if args.seconds else "CPU"
    print("PyTorch", torch.__version__, "on", device, flush=True)
    results = [run_apart(comparison, args.seconds) for comparison in COMPARISONS]
    print(f"{sum(results)} passed, {results.count(False)} failed")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())

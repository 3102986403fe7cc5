#!/usr/bin/env python3
"""Checks a GPU host. It runs in a bundle from scripts/gpu-bundle, where it is called `check`.

Each part has a time limit and a log, and the parts come in the order of what they teach. With
GRAPHTAP_GPU_BACKEND=test this is a rehearsal, in which the test device stands in for the GPU.
"""

import argparse
import contextlib
import glob
import os
import shlex
import signal
import site
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Callable, Sequence, TextIO

BUNDLE = Path(__file__).resolve().parent
GRAPHTAP = str(BUNDLE / "graphtap")
DEVICE_TESTS = str(BUNDLE / "device_tests")
IS_REHEARSAL = os.environ.get("GRAPHTAP_GPU_BACKEND") == "test"
BACKEND = "test" if IS_REHEARSAL else "cuda"
CORES = len(os.sched_getaffinity(0))
LINES_SHOWN = 25  # Of one command's output. The log has it all.

# These take all of the GPU's memory, so nothing may run beside them.
GREEDY_TESTS = ["RunningOutOfMemory", "AnotherModelGetsTheMemory"]

Command = Sequence[str]


class Part:
    """Runs commands until its time is up, and logs what they say."""

    def __init__(self, log: TextIO, seconds: float) -> None:
        self.log = log
        self.deadline = time.monotonic() + seconds
        self.passed = 0
        self.failed = 0

    def execute(self, command: Command) -> tuple[str, str]:
        """Returns what went wrong, if anything, and the output."""
        if time.monotonic() >= self.deadline:
            return "not started, as time is up", ""
        try:
            process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                                       text=True, errors="replace", start_new_session=True)
        except OSError as error:
            return str(error), ""
        try:
            output = process.communicate(timeout=self.deadline - time.monotonic())[0]
        except subprocess.TimeoutExpired:
            # The benchmark's comparisons have process groups of their own, but share the session.
            for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
                with contextlib.suppress(OSError):
                    if os.getsid(pid) == process.pid:
                        os.kill(pid, signal.SIGKILL)
            return "out of time", process.communicate()[0]
        return f"exit status {process.returncode}" if process.returncode else "", output

    def report(self, name: str, trouble: str, output: str, is_shown: bool = False) -> bool:
        heading = f"FAILED {name}: {trouble}" if trouble else f"ok     {name}"
        print(heading, output, sep="\n", file=self.log, flush=True)
        if trouble or is_shown:
            print(heading, *output.splitlines()[-LINES_SHOWN:], sep="\n", flush=True)
        self.failed += bool(trouble)
        self.passed += not trouble
        return not trouble

    def run(self, name: str, command: Command) -> bool:
        return self.report(name, *self.execute(command), is_shown=True)

    def run_each(self, commands: dict[str, Command], at_once: int) -> list[str]:
        """Returns the names of those that failed."""
        with ThreadPoolExecutor(max(at_once, 1)) as pool:
            outcomes = zip(commands, pool.map(self.execute, commands.values()))
            return [name for name, outcome in outcomes if not self.report(name, *outcome)]


def list_tests(pattern: str, launcher: Command = ()) -> dict[str, Command]:
    """A process for each, since a fault in a kernel ruins the GPU for the rest of its process."""
    listing = subprocess.check_output(
        [DEVICE_TESTS, "--gtest_list_tests", f"--gtest_filter={pattern}/{BACKEND}"], text=True)
    tests: dict[str, Command] = {}
    suite = ""
    for line in listing.splitlines():
        if line.startswith(" "):
            name = suite + line.split()[0]
            tests[name] = [*launcher, DEVICE_TESTS, f"--gtest_filter={name}"]
        elif line.endswith("."):
            suite = line
    return tests


def split_off(tests: dict[str, Command], words: list[str]) -> dict[str, Command]:
    return {name: tests.pop(name) for name in list(tests) if any(word in name for word in words)}


def smoke(part: Part) -> None:
    """One kernel of our own, cuBLASLt, cuDNN and a CUDA graph."""
    for word in ["AnOpWithNoKernel", "WeightsStayOnTheDevice", "AConvolutionWithAnAssert"]:
        part.run_each(list_tests(f"*.{word}*"), at_once=1)


def kernels(part: Part) -> None:
    start = time.monotonic()
    trouble, output = part.execute([GRAPHTAP, "devices", "--check"])
    part.report(f"devices --check, in {time.monotonic() - start:.0f} s", trouble, output, True)
    tests = list_tests("*")
    split_off(tests, ["KernelTableTest"])  # The command has just done those.
    greedy = split_off(tests, GREEDY_TESTS)
    part.run_each(tests, at_once=CORES // 2)
    part.run_each(greedy, at_once=1)


def bench(part: Part) -> None:
    script = str(BUNDLE / "bench/run.py")
    part.run("bench", [sys.executable, "-B", script, *(["--seconds", "0"] * IS_REHEARSAL)])


def conformance(part: Part) -> None:
    root = BUNDLE / "conformance/graphs"
    cases = sorted(str(path.parent.relative_to(root)) for path in root.rglob("case.json"))
    if not cases:
        part.report("conformance", "this bundle has no cases", "")

    def commands(device: str, names: list[str]) -> dict[str, Command]:
        check = [sys.executable, str(root.parent / "check-graphs"), "--device", device]
        return {f"{name} on the {device}": [*check, name] for name in names}

    failed = part.run_each(commands("gpu", cases), at_once=CORES)
    # One that fails on the CPU as well says nothing about the GPU.
    part.run_each(commands("cpu", [name.removesuffix(" on the gpu") for name in failed]), CORES)


def sanitizer(part: Part) -> None:
    # cuDNN probes for newer entry points of the driver, which the tool would count as errors.
    launcher = ["compute-sanitizer", "--error-exitcode", "1", "--report-api-errors", "no",
                "--target-processes", "all", "--require-cuda-init", "no"]  # Some tests only skip.
    tests = list_tests("*", launcher)
    split_off(tests, GREEDY_TESTS)
    part.run_each({**split_off(tests, ["KernelTableTest"]), **tests}, at_once=CORES // 2)


# Each with its seconds, which leave room within a limit of ten minutes on a command.
PARTS: dict[str, tuple[Callable[[Part], None], int]] = {
    "smoke": (smoke, 60), "kernels": (kernels, 300), "bench": (bench, 540),
    "conformance": (conformance, 300), "sanitizer": (sanitizer, 420),
}


def write_launchers() -> None:
    """Only our programs may see the bundle's libraries: Python has its own."""
    # PyTorch's packages bring cuBLAS and cuDNN with them.
    nvidia = [path for root in site.getsitepackages() for path in glob.glob(f"{root}/nvidia/*/lib")]
    folders = [str(BUNDLE / "lib"), *nvidia, "/usr/local/cuda/lib64",
               *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
    for launcher in map(Path, [GRAPHTAP, DEVICE_TESTS]):
        launcher.write_text(f"#!/bin/sh\nLD_LIBRARY_PATH={shlex.quote(':'.join(folders))} "
                            f'exec {shlex.quote(str(BUNDLE / "bin" / launcher.name))} "$@"\n')
        launcher.chmod(0o755)
    os.environ["GRAPHTAP"] = GRAPHTAP


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS) + " (all)")
    parser.add_argument("--logs", type=Path, default=BUNDLE / "logs", metavar="DIR",
                        help="where PART.log goes (logs, in the bundle)")
    parser.add_argument("--seconds", type=float, help="in place of each part's own time limit")
    args = parser.parse_args()
    if unknown := set(args.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)!r}; there are {', '.join(PARTS)}")
    write_launchers()
    devices = subprocess.run([GRAPHTAP, "devices"], stdout=subprocess.PIPE, text=True).stdout
    print(devices, end="", flush=True)
    if "gpu:0" not in devices:  # The tests would skip, and so seem to pass.
        return 1

    args.logs.mkdir(parents=True, exist_ok=True)
    results = []
    for name in args.parts or PARTS:
        function, seconds = PARTS[name]
        start = time.monotonic()
        with open(args.logs / f"{name}.log", "w") as log:
            part = Part(log, args.seconds or seconds)
            function(part)
            summary = (f"== {name}: {part.passed} passed, {part.failed} failed, "
                       f"in {time.monotonic() - start:.0f} s")
            print(summary, file=log)
        print(summary, flush=True)
        results.append(part.passed > 0 and part.failed == 0)
    print(f"{sum(results)} passed, {results.count(False)} failed")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())

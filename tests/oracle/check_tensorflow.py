"""Compares graphtap with TensorFlow on small models of its input side. See docs/runtime.md."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

GRAPHTAP = os.environ.get("GRAPHTAP", Path(__file__).resolve().parents[2] / "build/bin/graphtap")


def difference(folder, out):
    """How graphtap's results for a case differ from TensorFlow's, or ""."""
    case = json.loads((folder / "case.json").read_text())
    flags = [f"--feed={name}={folder}/in{k}.npy" for k, name in enumerate(case["feeds"])]
    flags += [f"--fetch={name}" for name in case["fetches"]]
    flags += ["--signature=serving_default"] if case["model"] == "model" else []
    done = subprocess.run([GRAPHTAP, "run", folder / case["model"], *flags, "--out", out,
                           "--device", os.environ.get("DEVICE", "cpu")], capture_output=True)
    message = done.stderr.decode(errors="replace").partition("\n")[0]
    if "error" in case:
        refused = done.returncode == 1 and message.startswith("INVALID_ARGUMENT")
        return "" if refused else f"TensorFlow says {case['error']!r}, and graphtap {message!r}"
    if done.returncode != 0:
        return f"exit status {done.returncode}: {message}"
    for k in range(len(case["fetches"])):
        got, want = np.load(f"{out}/{k}.npy"), np.load(folder / f"out{k}.npy")
        if got.shape != want.shape or (got.dtype != want.dtype and want.dtype.kind != "S"):
            return f"output {k} is {got.dtype}{got.shape}, not {want.dtype}{want.shape}"
        room = case["tolerance"]
        same = np.isclose(got, want, room, room, True) if want.dtype.kind in "fc" else got == want
        if not np.all(same):
            return (f"output {k} differs in {np.sum(~same)} of {want.size} elements: "
                    f"{got[~same][:4]}, not {want[~same][:4]}")[:400]
    return ""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="where the cases are kept between runs")
    parser.add_argument("--export", nargs="*", metavar="GROUP",
                        help="export these groups again; a new directory gets all")
    arguments = parser.parse_args()
    if arguments.export is not None or not arguments.directory.exists():
        import tensorflow_cases  # This starts TensorFlow, which takes longer than all the checks.
        tensorflow_cases.export(arguments.directory, arguments.export)
    folders = sorted(path.parent for path in arguments.directory.glob("*/*/case.json"))
    failures = 0
    for folder in folders:
        with tempfile.TemporaryDirectory() as out:
            if why := difference(folder, out):
                failures += 1
                print(f"{folder.parent.name}/{folder.name}: {why}")
    print(f"{len(folders) - failures} of {len(folders)} cases agree")
    return 1 if failures or not folders else 0


if __name__ == "__main__":
    sys.exit(main())

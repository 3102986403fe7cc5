#!/usr/bin/env python3
"""Runs the conformance suite's exported models, and passes its arguments on to check-graphs.

The suite's answers for sk_forest come from ONNX Runtime 1.26.0, which gives a two-class forest the
probabilities [-p, p] and always the second label. ONNX's reference evaluator and scikit-learn give
[1 - p, p]. While that case has a negative probability, a corrected copy of it is checked."""

import shutil
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

SUITE = Path(__file__).resolve().parents[2] / "shared/conformance"
FOREST = "onnx/sk_forest"


def split_npy(path: Path) -> tuple[bytes, bytes]:
    header, newline, body = path.read_bytes().partition(b" \n")
    return header + newline, body


def correct_forest(case: Path) -> None:
    header, body = split_npy(case / "out1.npy")
    rows = list(struct.iter_unpack("<2f", body))
    if all(first >= 0 for first, _ in rows):
        return
    print(f"{FOREST} expects negative probabilities. Checking [1 - p, p] instead.", flush=True)
    right = b"".join(struct.pack("<2f", 1 - p, p) for _, p in rows)
    (case / "out1.npy").write_bytes(header + right)
    header, _ = split_npy(case / "out0.npy")
    (case / "out0.npy").write_bytes(header + b"".join(struct.pack("<q", p > 0.5) for _, p in rows))


with tempfile.TemporaryDirectory() as scratch:
    root = Path(scratch, "exports")
    shutil.copytree(SUITE / "exports", root, copy_function=shutil.copyfile)
    if (root / FOREST).is_dir():
        correct_forest(root / FOREST)
    sys.exit(subprocess.call([SUITE / "check-graphs", "--root", root, *sys.argv[1:]]))

"""Writes one small model for each of some ONNX ops into a fuzzer's corpus: OUT [OP...]."""

import sys
from pathlib import Path

import onnx

from check_onnx import all_cases, make_model, versions_of

for op, case in {case.op: case for case in all_cases()}.items():
    if op in sys.argv[2:] or not sys.argv[2:]:
        model, _ = make_model(case, (case.opsets or versions_of(op))[-1], 0)
        onnx.save(model, Path(sys.argv[1]) / f"{op.lower()}.onnx")

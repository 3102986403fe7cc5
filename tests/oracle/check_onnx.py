"""Holds every ONNX op against ONNX Runtime, and PyTorch's exports too. See docs/onnx.md."""

import argparse
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

import onnx_cases
import onnx_model_cases
from onnx_cases import since

GRAPHTAP = os.environ.get("GRAPHTAP", Path(__file__).resolve().parents[2] / "build/bin/graphtap")

# ONNX Runtime lacks these or draws other numbers, or one node of them cannot be a model here. The
# unit tests and the exports have them.
NOT_COMPARED = """Bernoulli ImageDecoder Multinomial RandomNormal RandomNormalLike RandomUniform
RandomUniformLike ConcatFromSequence OptionalGetElement SequenceAt SequenceEmpty SequenceErase
SequenceInsert SequenceLength SequenceMap ai.onnx.ml.CastMap ai.onnx.ml.DictVectorizer
com.microsoft.BiasAdd com.microsoft.BiasSplitGelu com.microsoft.DynamicQuantizeLSTM graphtap.Assert
graphtap.Print""".split()


def all_cases():
    yield from onnx_cases.all_cases()
    yield from onnx_model_cases.all_cases()


def make_model(case, opset, fed_count):
    """The first inputs are fed, and the rest are constants."""
    arrays = {f"in{k}": value for k, value in enumerate(case.inputs) if value is not None}
    feeds = {name: arrays.pop(name) for name in list(arrays)[:fed_count]}
    names = ["" if value is None else f"in{k}" for k, value in enumerate(case.inputs)]
    while names and not names[-1]:
        names.pop()
    outputs = [f"/out::{k}" for k in range(case.outputs)]
    domain, _, op = case.op.rpartition(".")
    opsets = [helper.make_opsetid(name, version)
              for name, version in {"": 21, domain: opset}.items()]
    graph = helper.make_graph(
        [helper.make_node(op, names, outputs, domain=domain, **case.attrs), *case.after], "case",
        [helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype),
                                       [None] * value.ndim) for name, value in feeds.items()],
        [helper.make_empty_tensor_value_info(name)
         for name in (case.after[-1].output if case.after else outputs)],
        [numpy_helper.from_array(value, name) for name, value in arrays.items()])
    return helper.make_model(graph, opset_imports=opsets, ir_version=10), feeds


def needs_reference(case):
    """ONNX Runtime 1.26 caps scores after masking them, and has no inverse real DFT. The standard's
    own evaluator answers for it there."""
    return (case.op == "Attention" and case.attrs.get("softcap")
            or case.op == "DFT" and case.attrs["inverse"] and case.attrs["onesided"])


def find_difference(path, feeds, directory, tolerance=1e-4, uses_reference=False):
    """Returns "" if the two agree, and None if ONNX Runtime refuses the model."""
    try:
        session = onnxruntime.InferenceSession(path)
        wanted = session.run(None, feeds)
    except Exception:
        return None
    if uses_reference:
        wanted = ReferenceEvaluator(str(path)).run(None, feeds)
    flags = [f"--fetch={output.name}" for output in session.get_outputs()]
    for k, (name, value) in enumerate(feeds.items()):
        np.save(directory / f"in{k}.npy",
                np.char.encode(value.astype(str)) if value.dtype.kind in "OU" else value)
        flags.append(f"--feed={name}={directory}/in{k}.npy")
    done = subprocess.run([GRAPHTAP, "run", path, *flags, "--out", directory,
                           "--device", os.environ.get("DEVICE", "cpu")], capture_output=True)
    if done.returncode != 0:
        return f"exit status {done.returncode}: {done.stderr.decode().splitlines()[:1]}"
    for k, want in enumerate(wanted):
        got = np.load(directory / f"{k}.npy")
        if isinstance(want, list):  # A sequence is stacked, and a map is a row.
            want = np.array([np.float32(list(x.values())) if isinstance(x, dict) else x
                             for x in want])
        want = np.char.encode(want.astype(str)) if want.dtype == object else want
        if (got.dtype, got.shape) != (want.dtype, want.shape):
            return f"output {k} is {got.dtype}{got.shape}, not {want.dtype}{want.shape}"
        room = 1e-2 if want.dtype == np.float16 else tolerance
        if not (np.allclose(got, want, room, room, equal_nan=True) if want.dtype.kind == "f"
                else np.array_equal(got, want)):
            return f"output {k} is {got.ravel()[:6]}, not {want.ravel()[:6]}"
    return ""


def versions_of(op):
    """Those from 9 on in which the op changed."""
    if "." in op:
        return [1]
    changes = {schema.since_version for schema in onnx.defs.get_all_schemas_with_history()
               if schema.name == op and schema.domain == ""}
    return [opset for opset in since(9) if opset in changes or opset == 9 and min(changes) < 9]


def check_ops(wanted_ops, directory):
    for case in all_cases():
        if wanted_ops and case.op not in wanted_ops:
            continue
        for opset in case.opsets or versions_of(case.op):
            for fed_count in {min(1, len(case.inputs)), len(case.inputs)}:
                model, feeds = make_model(case, opset, fed_count)
                onnx.save(model, directory / "m.onnx")
                shapes = [None if x is None else f"{x.dtype}{x.shape}" for x in case.inputs]
                attrs = {k: v for k, v in case.attrs.items() if not isinstance(v, onnx.GraphProto)}
                yield (case.op, f"opset {opset} {shapes} {attrs}",
                       find_difference(directory / "m.onnx", feeds, directory,
                                       uses_reference=needs_reference(case)))


def check_exports(folders, directory):
    for folder in folders:
        feeds = {path.stem: np.load(path) for path in folder.glob("*.npy")}
        # A rounding error can move a quantized value to the next level.
        tolerance = 0.1 if "int" in folder.name else 1e-3
        yield folder.name, "", find_difference(folder / "model.onnx", feeds, directory, tolerance)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ops", nargs="*", help="only these")
    parser.add_argument("--exports", nargs="+", type=Path, help="folders from export_*.py")
    args = parser.parse_args()
    onnxruntime.set_default_logger_severity(4)
    compared, failed = Counter(), 0
    with tempfile.TemporaryDirectory() as directory:
        for name, detail, difference in (check_exports(args.exports, Path(directory))
                                         if args.exports else check_ops(args.ops, Path(directory))):
            compared[name] += difference is not None
            if difference:
                failed += 1
                print(f"FAIL {name} {detail}: {difference}", flush=True)
    listed = subprocess.check_output([GRAPHTAP, "ops"], text=True).splitlines()
    domains = (line.partition("\tONNX") for line in listed)
    expected = compared if args.ops or args.exports else [
        f"{domain[2:]}.{op}".lstrip(".") for op, is_onnx, domain in domains if is_onnx]
    unchecked = [name for name in expected if not compared[name] and name not in NOT_COMPARED]
    for name in unchecked:
        print(f"FAIL {name}: nothing was compared")
    print(f"{sum(compared.values()) - failed} passed, {failed + len(unchecked)} failed")
    return 1 if failed or unchecked else 0


if __name__ == "__main__":
    sys.exit(main())

"""Writes message_fuzzer's first inputs into the directory that is named."""

import json
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
from prediction import (example, examples_input, float_tensor, model_spec, number,  # noqa: E402
                        predict_request, tensor, text)
from records import field  # noqa: E402


def infer_message(datatype, contents=b"", raw=None):
    top = field(6, text(1, "x") + field(2, text(1, "classification") + field(2, number(2, 1))))
    described = text(1, "x") + text(2, datatype) + field(3, b"\x01\x02") + field(5, contents)
    return text(1, "m") + text(3, "id") + field(5, described) + (field(7, raw) if raw else top)


def infer_body(datatype, binary=b"", **members):
    inputs = [{"name": "x", "datatype": datatype, "shape": [1, 2], **members}]
    outputs = [{"name": "x", "parameters": {"binary_data": bool(binary), "classification": 0}}]
    head = json.dumps(
        {"id": "a", "parameters": {"timeout": 5}, "inputs": inputs, "outputs": outputs})
    return head.encode() + b"\n" + binary


STRINGS = b"\x01\0\0\0a\0\0\0\0"
SEEDS = [
    predict_request({"x": float_tensor(1, 2)}, ["x"], version=1),
    predict_request({"x": tensor(7, [3], field(8, b"a"))}, label="stable"),
    predict_request({"x": tensor(7, [1], field(4, b"\x01a"))}),
    predict_request({"x": tensor(9, [2, 2], field(10, b"\x01\x80\x01") + number(10, -1))}),
    predict_request({"x": tensor(8, [2], field(9, bytes(8)))}),
    predict_request({"x": tensor(19, [1], number(13, 15360))}),
    model_spec() + examples_input([example(x=1)], example(y=2)),
    field(1, model_spec() + text(2, "tensorflow/serving/regress")) + examples_input([example()]),
    infer_message("INT8", field(2, b"\x01\x02")),
    infer_message("FP32", field(6, bytes(8))),
    infer_message("BYTES", raw=STRINGS),
    infer_body("FP16", data=[[1, 2.5]]),
    infer_body("BYTES", STRINGS, parameters={"binary_data_size": len(STRINGS)}),
    b"/v2/models/m/versions/1/infer",
]

directory = Path(sys.argv[1])
directory.mkdir(parents=True, exist_ok=True)
for index, seed in enumerate(SEEDS):
    (directory / str(index)).write_bytes(seed)

"""Other people's models give TensorFlow's or ONNX Runtime's results over each protocol."""

import base64
import json
import unittest

import numpy as np
from client_case import LOOPBACK, ClientCase
from harness import ROOT
from prediction import outputs_of, parse, predict_request, tensor
from records import field

CONFORMANCE = ROOT.parent / "shared/conformance"
DTYPES = {"float32": 1, "float64": 2, "int32": 3, "uint8": 4, "int16": 5, "int8": 6, "object": 7,
          "int64": 9, "bool": 10, "uint16": 17, "float16": 19, "uint32": 22, "uint64": 23}


def load(path):
    array = np.load(path)
    if array.dtype.kind not in "SU":
        return array
    return np.array(
        [text if isinstance(text, bytes) else text.encode() for text in array.flatten().tolist()],
        dtype=object).reshape(array.shape)


def to_json(value):
    return {"b64": base64.b64encode(value).decode()}


def to_tensor(array):
    values = (b"".join(field(8, text) for text in array.flat) if array.dtype == object
              else field(4, array.tobytes()))
    return tensor(DTYPES[array.dtype.name], array.shape, values)


def from_tensor(fields, dtype):
    shape = [(parse(dim)[1] or [0])[0] for dim in parse(fields[2][0])[2]]
    flat = np.array(fields[8], dtype=object) if dtype == object else np.frombuffer(
        fields[4][0], dtype)
    return flat.reshape(shape)


@unittest.skipUnless(CONFORMANCE.exists(), "SKIPPED: there is no conformance suite")
class RealModelTest(ClientCase):
    def answers(self, feeds, expected, signature):
        """Yields the outputs over each protocol."""
        body = json.dumps(
            {"signature_name": signature, "inputs": {k: v.tolist()
                                                     for k, v in feeds.items()}}, default=to_json)
        outputs = json.loads(self.curl("/v1/models/m:predict", body).body)["outputs"]
        outputs = outputs if isinstance(outputs, dict) else {next(iter(expected)): outputs}
        yield {key: np.vectorize(str.encode, otypes=[object])(outputs[key]) if want.dtype == object
               else np.array(outputs[key], want.dtype) for key, want in expected.items()}

        reply = outputs_of(self.rpc(predict_request({k: to_tensor(v) for k, v in feeds.items()},
                                                    signature=signature)))
        yield {key: from_tensor(reply[key], want.dtype) for key, want in expected.items()}
        for triton in self.tritons():
            result = triton.infer(feeds, parameters={"signature_name": signature})
            yield {key: result.as_numpy(key) for key in expected}

    def check(self, directory, case):
        self.launch(f"--model_base_path={directory / case['model']}", "--model_name=m", *LOOPBACK,
                    "--enable_serialization_as_tensor_content",
                    f"--saved_model_tags={','.join(case.get('tags', []))}")
        feeds, expected = ({key: load(directory / file) for key, file in case[side].items()}
                           for side in ("feeds", "fetches"))
        first, *others = self.answers(feeds, expected, case.get("signature", ""))
        for key, want in expected.items():
            if want.dtype.kind == "f":
                np.testing.assert_allclose(first[key], want, case["rtol"], case["atol"],
                                           strict=True)
            else:
                np.testing.assert_array_equal(first[key], want, strict=True)
            for other in others:
                np.testing.assert_array_equal(other[key], first[key], strict=True)

    def test_each_public_saved_model_with_a_stateless_signature(self):
        cases = {path.parent: json.loads(path.read_text())
                 for path in sorted(CONFORMANCE.glob("graphs/public/*/case.json"))}
        stateless = {path: case for path, case in cases.items()
                     if "signature" in case and case.get("steps", 1) == 1 and "error" not in case}
        self.assertGreater(len(stateless), 10)
        for directory, case in stateless.items():
            with self.subTest(directory.name):
                self.check(directory, case)
                self.stop(self.daemon)
            self.daemon.kill()
            self.daemon.wait()

    def test_a_decoder_starts_from_an_empty_cache_and_goes_on_from_its_own(self):
        directory = CONFORMANCE / "exports/onnx/llama_dynamo"
        self.check(directory, json.loads((directory / "case.json").read_text()))

        def decode(tokens, seen, key, value):
            return self.predict({"inputs": {"input_ids": [tokens], "attention_mask": [[1] * seen],
                                            "past_key": key, "past_value": value}}).body["outputs"]
        empty = [[[], []]]
        whole, start = decode([5, 6, 7], 3, empty, empty), decode([5, 6], 2, empty, empty)
        rest = decode([7], 3, start["present_key"], start["present_value"])
        np.testing.assert_allclose(rest["logits"][0][0], whole["logits"][0][2], atol=1e-5)

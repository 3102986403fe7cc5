"""Calls a model from x to y in each of the daemon's four protocols, for ordeal.py."""

import http.client
import json
import re
import struct
import subprocess
from dataclasses import dataclass

from prediction import float_tensor, floats_of, parse, predict_request, text
from records import field, varint


@dataclass
class Reply:
    status: int  # As in HTTP, or 0 if there was no answer.
    body: bytes
    ys: list[float] | None = None


@dataclass
class Server:
    port: int
    grpc_port: int

    def fetch(self, path: str, body: str | None = None, name: str = "") -> Reply:
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)
        try:
            connection.request("POST" if body else "GET", path, body, {"X-Request-Id": name})
            reply = connection.getresponse()
            return Reply(reply.status, reply.read())
        except (OSError, http.client.HTTPException):
            return Reply(0, b"")
        finally:
            connection.close()

    def call(self, method: str, message: bytes, name: str) -> Reply:
        done = subprocess.run(
            ["curl", "--silent", "--noproxy", "*", "--http2-prior-knowledge", "--max-time", "30",
             "-HContent-Type: application/grpc", "-HTE: trailers", f"-HX-Request-Id: {name}",
             "--dump-header", "/dev/stderr", "--data-binary", "@-",
             f"http://127.0.0.1:{self.grpc_port}/{method}"],
            input=struct.pack(">BI", 0, len(message)) + message, capture_output=True)
        code = re.search(rb"grpc-status: (\d+)", done.stderr)
        status = {0: 200, 3: 400}.get(int(code[1]), 500) if code else 0
        return Reply(status, done.stdout[5:] if status == 200 else done.stderr)


def rest(server: Server, model: str, name: str, xs: list[int]) -> Reply:
    reply = server.fetch(f"/v1/models/{model}:predict", json.dumps({"instances": xs}), name)
    if reply.status == 200:
        reply.ys = json.loads(reply.body)["predictions"]
    return reply


def kserve(server: Server, model: str, name: str, xs: list[int]) -> Reply:
    inputs = [{"name": "x", "datatype": "FP32", "shape": [len(xs)], "data": xs}]
    reply = server.fetch(f"/v2/models/{model}/infer", json.dumps({"inputs": inputs}), name)
    if reply.status == 200:
        reply.ys = json.loads(reply.body)["outputs"][0]["data"]
    return reply


def grpc(server: Server, model: str, name: str, xs: list[int]) -> Reply:
    reply = server.call("tensorflow.serving.PredictionService/Predict",
                        predict_request({"x": float_tensor(*xs)}, name=model), name)
    if reply.status == 200:
        reply.ys = floats_of(reply.body)
    return reply


def kserve_grpc(server: Server, model: str, name: str, xs: list[int]) -> Reply:
    form = f"<{len(xs)}f"
    described = text(1, "x") + text(2, "FP32") + field(3, varint(len(xs)))
    reply = server.call("inference.GRPCInferenceService/ModelInfer",
                        text(1, model) + field(5, described) + field(7, struct.pack(form, *xs)),
                        name)
    if reply.status == 200:
        reply.ys = list(struct.unpack(form, parse(reply.body)[6][0]))
    return reply


PROTOCOLS = [rest, kserve, grpc, kserve_grpc]

"""Measures gRPC beside an echo server, and binary tensors beside JSON. See docs/benchmarks.md."""

import argparse
import contextlib
import json
import random
import re
import socket
import statistics
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

from serve import ratio

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
from harness import DAEMON, GRAPHTAP, free_port, job, wait_until  # noqa: E402
from prediction import DT_FLOAT, predict_request, tensor  # noqa: E402
from records import field  # noqa: E402
from service import identity_model  # noqa: E402

PREDICT = "/tensorflow.serving.PredictionService/Predict"
GRPC = ["-H", "content-type: application/grpc", "-H", "te: trailers"]
IMAGE = [1, 224, 224, 3]


def framed(message):
    return struct.pack(">BI", 0, len(message)) + message


def is_listening(port):
    with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True


def start(stack, command, scratch, is_up):
    process = subprocess.Popen(command, cwd=scratch, stderr=subprocess.DEVNULL)
    stack.callback(lambda: (process.terminate(), process.wait()))
    wait_until(is_up)


def start_daemon(stack, scratch, model, *lines):
    """Returns its ports for HTTP and gRPC."""
    ports = free_port(), free_port()
    (scratch / "c.toml").write_text(
        f'logdir = "logs"\nlisten = "127.0.0.1:{ports[0]}"\ngrpc_listen = "127.0.0.1:{ports[1]}"\n'
        + job("m", model, "serve = true", *lines))
    status = [GRAPHTAP, "status", "--check", "--config", scratch / "c.toml"]
    start(stack, [DAEMON, "--config", "c.toml"], scratch,
          lambda: subprocess.run(status, capture_output=True).returncode == 0)
    return ports


def load(scratch, args, port, path, body, flags):
    """Returns how many requests h2load had answered."""
    (scratch / "body").write_bytes(body)
    output = subprocess.check_output([
        "h2load", f"-D{args.seconds}", "-d", scratch / "body", *flags,
        f"http://127.0.0.1:{port}{path}"
    ], text=True)
    done, failed = re.search(r"(\d+) succeeded, (\d+) failed", output).groups()
    if int(failed) or not int(done):
        sys.exit(output)
    return int(done)


def compare(loads, scratch, args):
    """Takes the loads in turn, round after round. Returns each one's counts."""
    counts = {name: [] for name in loads}
    for _ in range(args.rounds):
        for name, each in loads.items():
            counts[name].append(load(scratch, args, *each))
    for name, each in counts.items():
        low, middle, high = (f(each) / args.seconds for f in (min, statistics.median, max))
        print(f"| {name} | {middle:,.0f}/s ({low:,.0f} to {high:,.0f}) |")
    return counts


def check_recorded(scratch, answered):
    """h2load cannot see gRPC's status, so the daemon's records must show that many successes."""
    records = subprocess.Popen([GRAPHTAP, "cat", scratch / "logs", "--kind", "request"],
                               stdout=subprocess.PIPE)
    succeeded = sum(b": 200 " in line for line in records.stdout)
    if records.wait() != 0 or succeeded < answered:
        sys.exit(f"of {answered} requests, only {succeeded} were recorded as successes")


def measure_tiny(stack, scratch, args):
    body = framed(predict_request({"x": tensor(DT_FLOAT, [], field(5, struct.pack("<f", 0.75)))}))
    ports = {
        "graphtapd": start_daemon(stack, scratch, args.models / "tiny/graph.pb", 'fetch = "y"')[1]
    }
    for threads in (1, 2):
        port = ports[f"echo, {threads} thread(s)"] = free_port()
        start(stack, [GRAPHTAP.with_name("grpc_echo"), f"127.0.0.1:{port}", str(threads)], scratch,
              lambda: is_listening(port))
    for shape in (["-c64", "-m1"], ["-c4", "-m16"]):
        print("h2load", *shape)
        ours, *peers = compare(
            {name: (port, PREDICT, body, GRPC + shape)
             for name, port in ports.items()}, scratch, args).values()
        print(
            f"{ratio(ours, max(peers, key=statistics.median)):.2f} of the faster echo server's rate"
        )
        yield sum(ours)


def measure_image(stack, scratch, args):
    (scratch / "m").mkdir()
    (scratch / "m/saved_model.pbtxt").write_text(identity_model(x="DT_FLOAT"))
    http, grpc = start_daemon(stack, scratch, "m")
    size = IMAGE[1] * IMAGE[2] * IMAGE[3]
    raw = struct.pack(f"<{size}f", *(pixel / 255 for pixel in random.Random(1).randbytes(size)))
    described = {"name": "x", "datatype": "FP32", "shape": IMAGE}
    text = json.dumps({"inputs": [{**described, "data": struct.unpack(f"<{size}f", raw)}]},
                      separators=",:")
    head = json.dumps({"inputs": [{**described, "parameters": {"binary_data_size": len(raw)}}],
                       "parameters": {"binary_data_output": True}})
    infer, h1 = "/v2/models/m/infer", ["--h1", "-c8"]
    counts = compare(
        {
            "JSON": (http, infer, text.encode(), h1), "binary over HTTP":
            (http, infer, head.encode() + raw,
             h1 + ["-H", f"Inference-Header-Content-Length: {len(head)}"]), "binary over gRPC":
            (grpc, PREDICT, framed(predict_request({"x": tensor(DT_FLOAT, IMAGE, field(4, raw))
                                                    })), GRPC + ["-c8"]),
        }, scratch, args)
    for name in list(counts)[1:]:
        print(f"{name}: {ratio(counts[name], counts['JSON']):.1f} times the rate of JSON")
    yield sum(map(sum, counts.values()))


def main():
    measures = {"tiny": measure_tiny, "image": measure_image}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=measures)
    parser.add_argument("--models", required=True, type=lambda path: Path(path).resolve(),
                        help="the folder with tiny/")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=int, default=2)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, contextlib.ExitStack() as stack:
        check_recorded(Path(scratch), sum(measures[args.what](stack, Path(scratch), args)))


if __name__ == "__main__":
    main()

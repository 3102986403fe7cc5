"""Small models to serve, and a daemon that listens on a port of its own."""

import http.client
import json
import re
import socket
import threading
import uuid
from collections import namedtuple

from harness import DAEMON, PATIENCE_SECONDS, Case, constant, job, wait_until

Reply = namedtuple("Reply", "status body headers")


def node(name, op, *inputs, **attrs):
    text = "".join(f' attr {{ key: "{key}" value {{ {value} }} }}' for key, value in attrs.items())
    return f'node {{ name: "{name}" op: "{op}" input: {json.dumps(inputs)}{text} }}\n'


def shape(dims):
    return "unknown_rank: true" if dims is None else " ".join(f"dim {{ size: {d} }}" for d in dims)


def placeholder(name, dtype="DT_FLOAT", dims=None):
    return node(name, "Placeholder", dtype=f"type: {dtype}", shape=f"shape {{ {shape(dims)} }}")


def queue(name, capacity, put):
    """`NAME_put` adds the float tensor `put`, and `NAME_take` waits for one."""
    floats = "list { type: DT_FLOAT }"
    return (node(name, "FIFOQueueV2", component_types=floats, capacity=f"i: {capacity}")
            + node(f"{name}_put", "QueueEnqueueV2", name, put)
            + node(f"{name}_take", "QueueDequeueV2", name, component_types=floats))


def line_graph(offset=2):
    """y = x / 2 + offset. It prints x, and asserts that none of it is negative."""
    return (placeholder("x", dims=[-1]) + constant("half", "DT_FLOAT", "float_val: 0.5")
            + constant("offset", "DT_FLOAT", f"float_val: {offset}")
            + constant("zero", "DT_FLOAT", "") + constant("axis", "DT_INT32", "")
            + node("text", "StringFormat", "x", summarize="i: -1") + node("say", "PrintV2", "text")
            + node("signs", "GreaterEqual", "x", "zero") + node("fine", "All", "signs", "axis")
            + node("check", "Assert", "fine", "x", "^say")
            + node("scaled", "Mul", "x", "half", "^check") + node("y", "AddV2", "scaled", "offset"))


def signature(key, inputs, outputs, method="predict"):
    """Each input and output is KEY: (NODE, DTYPE, DIMS)."""
    def tensors(side, entries):
        return "".join(f'{side} {{ key: "{key}" value {{ name: "{name}:0" dtype: {dtype} '
                       f"tensor_shape {{ {shape(dims)} }} }} }}"
                       for key, (name, dtype, dims) in entries.items())
    return (f'signature_def {{ key: "{key}" value {{ {tensors("inputs", inputs)} '
            f'{tensors("outputs", outputs)} method_name: "tensorflow/serving/{method}" }} }}\n')


def saved_model(graph, *signatures):
    return (f'meta_graphs {{ meta_info_def {{ tags: "serve" }} graph_def {{ {graph} }} '
            f'{"".join(signatures)} }}')


def floats(name):
    return name, "DT_FLOAT", [-1]


def line_model(offset=2):
    """Also has the signature `wait`, which returns only once `release` has been called."""
    gate = (queue("gate", 100, "x") + node("waited", "AddV2", "x", "gate_take")
            + node("released", "Identity", "x", "^gate_put"))
    return saved_model(line_graph(offset) + gate,
                       signature("serving_default", {"x": floats("x")}, {"y": floats("y")}),
                       signature("wait", {"x": floats("x")}, {"y": floats("waited")}),
                       signature("release", {"x": floats("x")}, {"y": floats("released")}))


def identity_model(**dtypes):
    """Each input KEY, of any shape, comes back as the output KEY_out."""
    graph = "".join(placeholder(key, dtype) + node(f"{key}_out", "Identity", key)
                    for key, dtype in dtypes.items())
    return saved_model(graph, signature(
        "serving_default", {key: (key, dtype, None) for key, dtype in dtypes.items()},
        {f"{key}_out": (f"{key}_out", dtype, None) for key, dtype in dtypes.items()}))


WAIT = {"signature_name": "wait", "inputs": [1.0]}
RELEASE = {"signature_name": "release", "inputs": [1.0]}
ONE = {"instances": [1.0]}


class Load:
    """Threads that post ONE over and over, each with an id of its own, until the block ends."""

    def __init__(self, case, model="m", threads=4):
        self.case, self.model = case, model
        self.name = uuid.uuid4().hex[:12]
        self.replies, self.errors = [], []
        self.is_over = False
        self.threads = [threading.Thread(target=self.work, args=[n]) for n in range(threads)]

    def work(self, number):
        connection = self.case.connect()
        count = 0
        while not self.is_over:
            count += 1
            try:
                connection.request("POST", f"/v1/models/{self.model}:predict", json.dumps(ONE),
                                   {"X-Request-Id": f"{self.name}-{number}-{count}"})
                self.replies.append(read_reply(connection))
            except (OSError, http.client.HTTPException) as error:
                return self.errors.append(error)

    def __enter__(self):
        for thread in self.threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self.is_over = True
        for thread in self.threads:
            thread.join()


def read_reply(connection):
    reply = connection.getresponse()
    body = reply.read()
    is_json = reply.headers["Content-Type"] == "application/json"
    return Reply(reply.status, json.loads(body) if is_json else body.decode(), reply.headers)


class ServiceCase(Case):
    def publish(self, directory, text):
        """All at once, as a careful user would."""
        draft = self.write("draft/saved_model.pbtxt", text).parent
        (self.dir / directory).parent.mkdir(parents=True, exist_ok=True)
        draft.rename(self.dir / directory)

    def configure(self, *sections):
        self.write("c.toml", "\n".join(['logdir = "logs"', 'listen = "127.0.0.1:0"', *sections]))

    def launch(self, *args, program=DAEMON, **options):
        self.daemon = self.start(*args or ["--config", "c.toml"], program=program, **options)
        wait_until(lambda: b" ready\n" in self.daemon.err.read_bytes().replace(b">", b" ")
                   or self.daemon.poll() is not None)
        self.assertIsNone(self.daemon.poll(), self.log())
        self.port, self.grpc_port = (int(found[1]) if (found := re.search(
            rf"listening {words}\S+:(\d+)", self.log())) else None
                                     for words in ("on http", "for gRPC on "))
        return self.daemon

    def serve(self, *lines, top=()):
        """Serves version 1 of line_model as `m`, unless the test has put something there."""
        if not (self.dir / "m").exists():
            self.publish("m/1", line_model())
        self.configure(*top, job("m", "m", "serve = true", *lines))
        return self.launch()

    def log(self):
        return self.daemon.err.read_text()

    def curl(self, path, body=None, *flags, scheme="http"):
        """Returns the status, the body's text and the headers."""
        data = body if body is None or isinstance(body, (str, bytes)) else json.dumps(body)
        sending = [] if data is None else ["--data-binary", f"@{self.write('body', data)}"]
        done = self.call("-q", "-sS", "--noproxy", "*", "-w", "%{stderr}%{http_code}%{header_json}",
                         *sending, *flags, f"{scheme}://127.0.0.1:{self.port}{path}",
                         program="curl")
        return Reply(int(done.stderr[:3]), done.stdout, json.loads(done.stderr[3:]))

    def connect(self):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_SECONDS)
        self.addCleanup(connection.close)
        return connection

    def open_socket(self):
        opened = socket.create_connection(("127.0.0.1", self.port), PATIENCE_SECONDS)
        self.addCleanup(opened.close)
        return opened

    def send(self, body, request_id="", path="m"):
        """Does not wait: give the result to read_reply."""
        connection = self.connect()
        connection.request("POST", f"/v1/models/{path}:predict", json.dumps(body),
                           {"X-Request-Id": request_id})
        return connection

    def predict(self, body=ONE, request_id="", path="m"):
        connection = self.send(body, request_id, path)
        reply = read_reply(connection)
        connection.close()
        return reply

    def admin(self, *args, **options):
        return self.call(*args, "--config", "c.toml", **options)

    def jobs(self):
        status = json.loads(self.admin("status", "--format", "json").stdout)
        return {entry["name"]: entry for entry in status["jobs"]}

    def requests(self):
        """The request records, by id."""
        return {row["request_id"]: row for row in self.cat("logs", "--kind", "request")}

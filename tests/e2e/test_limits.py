"""Goes just past the limits of docs/limits.md, with little memory and time to spare."""

import gzip
import json
import os
import resource
import struct

import records
from harness import DAEMON, GRAPHTAP, THERMOSTAT, constant, is_sanitized, job
from records import field, varint
from service import (ServiceCase, line_model, node, placeholder, queue, saved_model, shape,
                     signature)

KIB, MIB, GIB = 2**10, 2**20, 2**30


def cap():
    """Processor time, as the clock would count a busy machine's other work."""
    resource.setrlimit(resource.RLIMIT_CPU, (60 if is_sanitized() else 5,) * 2)
    if not is_sanitized():  # A sanitizer reserves terabytes of addresses.
        resource.setrlimit(resource.RLIMIT_AS, (GIB, GIB))


# Each thread would reserve an arena of 64 MiB and a stack, so the cap would depend on the cores.
CAPPED = {"preexec_fn": cap, "env": {**os.environ, "MALLOC_ARENA_MAX": "1", "OMP_NUM_THREADS": "2"}}


def filled(name, dims, dtype="DT_FLOAT", value=""):
    return constant(name, dtype, f"tensor_shape {{ {shape(dims)} }} {value}")


def integers(name, *values):
    return filled(name, [len(values)], "DT_INT32", f"int_val: {list(values)}")


def chain(count, op, first="x", **attrs):
    """From `first` to `y`."""
    names = [first, *(f"n{i}" for i in range(1, count)), "y"]
    return "".join(node(name, op, last, **attrs) for last, name in zip(names, names[1:]))


def function(name, body):
    body = body.replace("node {", "node_def {")
    return (f'library {{ function {{ signature {{ name: "{name}" '
            'input_arg { name: "x" type: DT_FLOAT } output_arg { name: "r" type: DT_FLOAT } } '
            f'{body} ret {{ key: "r" value: "y" }} }} }}')


def functions(*bodies):
    """`y` calls f0, which is the first of them."""
    library = "".join(function(f"f{i}", body)[9:-1] for i, body in enumerate(bodies))
    return X + node("y", "f0", "x") + f"library {{ {library} }}"


def branch(callee):
    return (constant("i", "DT_INT32", "")
            + node("y", "Case", "i", "x", branches=f'list {{ func {{ name: "{callee}" }} }}',
                   Tout="list { type: DT_FLOAT }"))


def doubling(count):
    """Functions that each call the next twice."""
    return [*(chain(2, f"f{i + 1}") for i in range(count)), node("y", "Neg", "x")]


def loops(count):
    enters = [node(f"e{i + 1}", "Enter", f"e{i}", frame_name=f's: "f{i}"') for i in range(count)]
    return filled("e0", []) + "".join(enters) + chain(count, "Exit", f"e{count}")


def audio(channels, rate):
    return (TAG + filled("x", [1, 1, channels]) + constant("rate", "DT_FLOAT", f"float_val: {rate}")
            + node("y", "AudioSummaryV2", "tag", "x", "rate"))


def pooling(size, op="MaxPool"):
    return filled("x", [1, 1, 1, 1]) + node(
        "y", op, "x", ksize=f"list {{ i: [1, {size}, 1, 1] }}", strides="list { i: [1, 1, 1, 1] }",
        padding='s: "SAME"')


def onnx(op, *inputs, opset=19, functions=b"", **attrs):
    """One node that makes `y`. An input is a TensorProto's fields, and an attribute is integers."""
    names = [f"in{i}".encode() if tensor else b"" for i, tensor in enumerate(inputs)]
    tensors = b"".join(field(5, field(8, name) + each) for name, each in zip(names, inputs) if each)
    graph = field(1, onnx_node(op, names, **attrs)) + tensors + field(12, field(1, b"y"))
    return field(7, graph) + field(8, b"\x10" + varint(opset)) + functions


def onnx_node(op, inputs, **attrs):
    def attribute(name, value):
        value = (b"\x18" + varint(value) if isinstance(value, int)
                 else field(8, b"".join(map(varint, value))))
        return field(5, field(1, name.encode()) + value)
    return (b"".join(field(1, name) for name in inputs) + field(2, b"y") + field(4, op.encode())
            + b"".join(attribute(*each) for each in attrs.items()))


def onnx_function(name, *nodes):
    return field(25, field(1, name.encode()) + field(4, b"x") + field(5, b"y")
                 + b"".join(field(7, each) for each in nodes))


def onnx_floats(*dims):
    return field(1, b"".join(map(varint, dims))) + b"\x10\x01" + field(9, bytes(4))


def onnx_integers(*values):
    return b"\x08" + varint(len(values)) + b"\x10\x07" + field(7, b"".join(map(varint, values)))


def nested(depth, wrap, inner=b""):
    for _ in range(depth):
        inner = wrap(inner)
    return inner


def npy_header(dims, descr="|u1"):
    header = f"{{'descr': '{descr}', 'fortran_order': False, 'shape': {dims}}}\n".encode()
    return b"\x93NUMPY\x02\x00" + struct.pack("<I", len(header)) + header


X = filled("x", [])
TAG = constant("tag", "DT_STRING", 'string_val: "t"')
PIXEL = onnx_floats(1, 1, 1, 1)

# A graph whose `y` cannot be had, and what is said of it.
GRAPHS = [
    ('node { attr { key: "a" value { ' + 'func { attr { key: "a" value { ' * 33,
     "exceeded the configured recursion limit of 100"),
    (field(1, field(2, b"NoOp") + field(5, field(2, nested(
        33, lambda inner: field(10, field(2, field(2, inner))))))), "nested over 100 deep"),
    (node("y" * 4097, "NoOp"), "up to 4096 letters"),
    (X + integers("axis", 0) + node("y", "Split", "axis", "x", num_split="i: 15999999"),
     "the graph has over 16000000 tensors"),
    (filled("y", [16 * GIB + 1], "DT_UINT8"), "shape [17179869185]: the limit is 16 GiB"),
    (filled("a", [2 * GIB]) + filled("b", [2 * GIB + 1]) + node("y", "AddV2", "a", "b"),
     "the constants that repeat a value take over 16 GiB (at node 'b'"),
    (filled("y", [1] * 255), "255 dimensions; the limit is 254"),
    (filled("y", [2**32, 2**31]), "more than 2^63 elements"),
    (filled("y", [MIB], "DT_STRING", f'string_val: "{"s" * (16 * KIB + 1)}"'), "limit is 16 GiB"),
    (X + integers("dims", 4, GIB + 1) + node("y", "Fill", "dims", "x"), "the limit is 16 GiB"),
    (functions(*(branch(f"f{i + 1}") for i in range(101)), node("y", "Neg", "x")),
     "functions are nested over 100 deep"),
    (functions(*doubling(20)), "the step has over 2000000 nodes"),
    (functions(node("y", "f0", "x")), "functions call each other over 1000 deep"),
    (loops(101), "loops are nested over 100 deep"),
    (X + chain(33, "OptionalFromValue"), "lists and optionals may nest at most 32 deep"),
    (filled("x", [1]) + integers("n", 2**24 + 1) + node("y", "RFFT", "x", "n"),
     "fft_length must be from 0 to 16777216"),
    (filled("x", [1]) + integers("n", 8209) + node("y", "RFFT", "x", "n"),
     "has a prime factor over 8192"),
    (X + node("y", "AsString", "x", width="i: 65537"), "may be at most 65536"),
    (TAG + filled("x", [1, 1, 1_000_001, 1]) + node("y", "ImageSummary", "tag", "x"),
     "1000001 by 1 pixels of 1 channel(s), with 1 to 1000000 pixels a side"),
    (audio(65, 8000), "65 channel(s) at 8000 Hz; the limits are 64 channels"),
    (audio(1, 10_000_001), "at 10000001 Hz; the limits are 64 channels and 10000000 Hz"),
    (pooling(2**31), "ksize must be from 1 to 2147483647"),
    (filled("x", [MIB + 1]) + queue("q", -1, "x") + node("y", "Identity", "x", "^all")
     + node("all", "QueueEnqueueManyV2", "q", "x"), "may hold at most 1048576 elements"),
]

ONNX_MODELS = [
    (onnx("Neg", PIXEL, opset=27), "opset 27, and graphtap reads 1 to 26"),
    (onnx("Neg", onnx_floats(4 * GIB + 1)), "it has 4 bytes, and its shape needs 17179869188"),
    (onnx("MaxPool", onnx_floats(*[1] * 6), kernel_shape=[1] * 4), "must have 1 to 3 sizes"),
    (onnx("MaxPool", PIXEL, kernel_shape=[2**31, 1]), "from 0 to 2147483647"),
    (onnx("LpPool", PIXEL, kernel_shape=[MIB + 1, 1]), "to 1048576"),
    (onnx("Resize", PIXEL, b"", b"", onnx_integers(1, 1, 1, 2**24 + 1)), "from 0 to 16777216"),
    (onnx("f", PIXEL, functions=onnx_function("f", onnx_node("f", [b"x"]))),
     "functions are nested over 100 deep"),
    (onnx("f0", PIXEL, functions=b"".join(
        onnx_function(f"f{i}", *[onnx_node(f"f{i + 1}", [b"x"])] * 2) for i in range(20))),
     "the model has over 2000000 nodes"),
    (onnx("Split", PIXEL, num_outputs=MIB + 1), "there must be from 1 to 1048576"),
    (field(7, nested(34, lambda graph: field(1, field(5, field(6, graph))))),
     "nested over 100 deep"),
]

RUN = ["run", THERMOSTAT, "--init", "init", "--fetch", "temperature"]
FLAGS = [
    ([*RUN, "--threads", 4097], "4096"),
    ([*RUN, "--step-timeout", "36501d"], "'36501d' is over the limit of 100 years"),
    ([*RUN, "--tap", "temperature", "--tap-max-bytes", 256 * MIB + 1], "at most 256 MiB"),
    (["graph", "replicate", THERMOSTAT, "--copies", 4097], "4096"),
    (["graph", "place", THERMOSTAT, "--ps-tasks", 65537], "65536"),
    (["tail", ".", "-n", 1_000_001], "1000000"),
    (["dashboard", ".", "--max-metric-scalars", 100_001], "100000"),
]


def lines(count, pattern):
    return "".join(pattern.format(i=i, next=i + 1) + "\n" for i in range(count))


JOB = job("j", "m.pbtxt", 'fetch = "x"')
INFEED = JOB + '[job.infeed]\nfiles = "d.csv"\nfeeds = { x = "c0" }\n'
FEATURES = INFEED + "[job.features]\n"
CONFIGS = [
    ("#" * MIB, "the limit is 1 MiB"),
    ("a = " + "[" * 257, "maximum nested value depth of 256"),
    ("a." * 32 + "a = 1", "c.toml:2: a key has over 32 parts"),
    ("\n[" + "a . 'é'.\"\\\"\"." * 60_000 + "a]", "c.toml:3: a key has over 32 parts"),
    (JOB + "[job.labels]\n" + lines(80_000, "l{i}=1") + "z=[]", "z: must be one version's number"),
    (lines(1025, job("j{i}", "m.pbtxt")), "at most 1024 jobs"),
    ("workers = 257\n" + JOB, "workers: must be at most 256"),
    ('shutdown_timeout = "24h1s"\n' + JOB, "shutdown_timeout: must be at most 24h"),
    ("rotation.max_bytes = 1023\n" + JOB, "max_bytes: must be at least 1 KiB"),
    ("retention.max_bytes = 8191\n" + JOB, "max_bytes: must be at least 8 KiB for each job"),
    (f"http.max_body_bytes = {GIB + 1}\n" + JOB, "max_body_bytes: must be at most 1 GiB"),
    ("http.max_connections = 65537\n" + JOB, "max_connections: must be at most 65536"),
    ("dashboard.max_metric_scalars = 100001\n" + JOB, "scalars: must be at most 100000"),
    (job("j" * 256, "m.pbtxt"), "name: names a directory: up to 255 bytes"),
    (JOB + "threads = 4097", "threads: must be at most 4096"),
    (JOB + "max_queued_requests = 65537", "max_queued_requests: must be at most 65536"),
    (JOB + "max_batch_size = 65537", "max_batch_size: must be at most 65536"),
    (JOB + 'batch_wait = "1001ms"', "batch_wait: must be at most 1s"),
    (JOB + f"taps = {['x'] * 257}", "taps: can list at most 256"),
    (JOB + f'taps = {{ tensor = "x", max_bytes = {256 * MIB + 1} }}', "at most 256 MiB"),
    (JOB + 'black_box = "513MiB"', "black_box: must be at most 512 MiB"),
    (JOB + "black_box_steps = 1001", "black_box_steps: must be at most 1000"),
    (INFEED + f"batch_size = {MIB + 1}", "batch_size: must be at most 1048576"),
    (INFEED + "prefetch = 1025", "prefetch: must be at most 1024"),
    (FEATURES + lines(4097, 'c{i}.numeric = "n"'), "features: there can be at most 4096"),
    (FEATURES + lines(65, 'c{i}.numeric = "c{next}"'), "features are nested over 64 deep"),
    (FEATURES + f'c0 = {{ numeric = "n", shape = {2**31} }}', "from 1 to 2147483647 elements"),
    (FEATURES + f'c0 = {{ hash = "n", buckets = {2**40 + 1} }}', "must be at most 1099511627776"),
    (FEATURES + f'c0.one_hot = "h"\nh = {{ hash = "n", buckets = {MIB + 1} }}',
     "one_hot takes at most 1048576 ids"),
]

CSV_FILES = [
    ("c0\n" + "1" * MIB + "\n", "d.csv:2: the row is over 1 MiB"),
    ("title\n" * 100 + "c0\n1\n", "the header must be among the first 100 rows"),
]


def reads(op, *inputs, **attrs):
    return constant("path", "DT_STRING", 'string_val: "big"') + node("y", op, *inputs, **attrs)


CHECK = [DAEMON, "--config", "c.toml", "--check"]
RUN_MODEL = [GRAPHTAP, "run", "m.pbtxt", "--target", "y"]
FEED = [GRAPHTAP, "run", "m.pbtxt", "--fetch", "x", "--feed", "x=big"]

# A file that is mostly a hole: its name, start and size, the other files, who reads it, and what
# is said.
HUGE_FILES = [
    ("big", b"", 2 * GIB, {}, [GRAPHTAP, "run", "big", "--fetch", "y"], "the limit is 2 GiB"),
    ("m.onnx", b"", 2 * GIB, {}, [GRAPHTAP, "graph", "inspect", "m.onnx"], "the limit is 2 GiB"),
    ("big", (start := npy_header((16 * GIB + 1,))), len(start) + 16 * GIB + 1, {}, FEED,
     "the limit is 16 GiB"),
    ("big", b"\x93NUMPY\x02\x00" + struct.pack("<I", MIB + 1), 8 * GIB, {}, FEED,
     "the .npy header is over 1 MiB"),
    ("big", b"PK\3\4", 8 * GIB, {}, FEED, "this is an .npz archive"),
    ("big", b"", GIB + 1, {"m.pbtxt": reads("ReadFile", "path")}, RUN_MODEL, "the limit is 1 GiB"),
    ("big.index", b"", GIB + 1,
     {"m.pbtxt": filled("a", [1], "DT_STRING")
      + reads("RestoreV2", "path", "a", "a", dtypes="list { type: DT_FLOAT }")}, RUN_MODEL,
     "the limit is 1 GiB"),
    ("big", b"", GIB + 1, {}, [GRAPHTAP, "tail", ".", "--cursor", "big"], "the limit is 1 GiB"),
    ("big", b"", 4 * KIB + 1, {"c.toml": 'logdir = "l"\ntoken_file = "big"\n' + JOB}, CHECK,
     "the limit is 4 KiB"),
    ("big", b"", 256 * MIB + 1,
     {"c.toml": f'logdir = "l"\n{FEATURES}c0 = {{ vocabulary = "n", file = "big" }}'}, CHECK,
     "the limit is 256 MiB"),
]

PREDICT = "/v1/models/m:predict"
CONTEXT = {"context": {"a": "s" * MIB}, "examples": [{}] * 256}

# A path, a body and curl's flags; then the reply.
REQUESTS = [
    (PREDICT, "{}", ["-H", "X-Padding: " + "x" * 16 * KIB], 431, "over the limit of 16 KiB"),
    (PREDICT, "{}", ["-H", "X-Request-Id: " + "x" * 129], 400, "at most 128"),
    (PREDICT, "{}", ["-H", f"Content-Length: {64 * MIB + 1}"], 413, "max_body_bytes, 64 MiB"),
    (PREDICT, gzip.compress(bytes(64 * MIB + 1), 1), ["-H", "Content-Encoding: gzip"], 413,
     "max_body_bytes, 64 MiB"),
    (PREDICT, "[" * 65, [], 400, "Nested more than 64 deep"),
    (PREDICT, "[" + "0," * (2**24 - 1) + "0]", [], 400, "The limit is 16777216 values"),
    ("/v1/models/m:regress", {"signature_name": "text", **CONTEXT}, [], 400, "over 256 MiB"),
    (PREDICT, {"signature_name": "hollow", "inputs": ""}, [], 400, "the limit is 268435456 values"),
    ("/api/runs?limit=10001", None, [], 400, "10000"),
    ("/api/events?limit=10001", None, [], 400, "10000"),
    ("/api/series?tag=x&width=4097", None, [], 400, "4096"),
    ("/api/series?tag=x", None, [], 400, "over 64 runs have that tag"),
    ("/api/samples?run=m&tag=x&count=101", None, [], 400, "100"),
]


class LimitsTest(ServiceCase):
    def setUp(self):
        super().setUp()
        self.write("m.pbtxt", placeholder("x"))

    def refuses(self, words, program, *args, status=1):
        with self.subTest(words):
            said = self.call(*args, program=program, status=status, **CAPPED).stderr
            self.assertIn(words, said)
            self.assertLess(len(said), 1000, "nobody would read all that")

    def write_huge(self, name, start, size):
        os.truncate(self.write(name, start), size)

    def test_graphs(self):
        for graph, words in GRAPHS:
            self.write("m.pbtxt", graph)
            self.refuses(words, GRAPHTAP, "run", "m.pbtxt", "--fetch", "y")

    def test_onnx_models(self):
        for model, words in ONNX_MODELS:
            self.write("m.onnx", model)
            self.refuses(words, GRAPHTAP, "run", "m.onnx", "--fetch", "y")

    def test_a_steps_memory_and_time(self):
        self.write("m.pbtxt", filled("x", [1], "DT_INT32", "int_val: 262145")
                   + node("y", "RandomUniform", "x", dtype="type: DT_FLOAT") + queue("q", 1, "y"))
        self.refuses("a step may hold at most 1 MiB", *RUN_MODEL, "--step-memory", "1MiB")
        self.refuses("10ms", *RUN_MODEL, "--target", "q_take", "--step-timeout", "10ms")

    def test_rewriting_a_graph(self):
        self.write("m.pbtxt", functions(*doubling(20)))
        for verb in ("freeze", "optimize", "quantize"):
            self.refuses("the graph has over 2000000 nodes", GRAPHTAP, "graph", verb, "m.pbtxt",
                         "--fetch", "y", "-o", "out.pb")
        self.write("m.pbtxt", X + chain(488, "Neg"))
        self.refuses("at most 2000000 nodes in all", GRAPHTAP, "graph", "replicate", "m.pbtxt",
                     "--fetch", "y", "--copies", 4096, "-o", "out.pb")

    def test_flags(self):
        for args, words in FLAGS:
            self.refuses(words, GRAPHTAP, *args, status=2)

    def test_configs(self):
        for config, words in CONFIGS:
            self.write("c.toml", 'logdir = "logs"\n' + config)
            self.refuses(words, *CHECK)

    def test_csv_files(self):
        self.write("c.toml", 'logdir = "logs"\n' + INFEED)
        for text, words in CSV_FILES:
            self.write("d.csv", text)
            self.refuses(words, *CHECK)

    def test_a_csv_file_with_as_many_columns_as_there_can_be_features_is_read_at_once(self):
        names = [f"c{i}" for i in range(4096)]
        self.write("d.csv", ",".join(names) + "\n" + (",".join("1" * 4096) + "\n") * 100)
        self.write("c.toml", 'logdir = "logs"\n' + INFEED.replace('"c0"', str(names)))
        self.call(*CHECK[1:], program=DAEMON, **CAPPED)

    def test_huge_files(self):
        for name, start, size, others, command, words in HUGE_FILES:
            for other, text in {"m.pbtxt": placeholder("x"), **others}.items():
                self.write(other, text)
            self.write_huge(name, start, size)
            self.refuses(words, *command)

    def test_a_warm_up_file(self):
        self.write("m/saved_model.pbtxt", line_model())
        self.write("m/assets.extra/tf_serving_warmup_requests", records.frame(b"") * 1001)
        self.configure(job("m", "m", "serve = true"))
        self.refuses("has over 1000 records", *CHECK)

    def test_a_wide_export(self):
        self.write("logs/x.tfevents", b"".join(records.scalar(0, f"t{i}") for i in range(16382)))
        self.refuses("16381 tags", GRAPHTAP, "export", "logs", "--format", "wide")

    def test_a_record_that_is_too_large_is_skipped(self):
        length = struct.pack("<Q", GIB + 1)
        self.write_huge("logs/x.tfevents", length + records.masked_crc(length), GIB + 17)
        self.write("logs/x.tfevents", records.scalar(7), "ab")
        done = self.call("cat", "logs", "--format", "jsonl", **CAPPED)
        self.assertIn("the limit is 1 GiB", done.stderr)
        self.assertEqual(json.loads(done.stdout)["step"], 7)

    def test_requests(self):
        text = {"inputs": ("s", "DT_STRING", None)}
        self.publish("m/1", saved_model(
            placeholder("s", "DT_STRING") + filled("hollow", [2**28 + 1, 0]),
            signature("text", text, {"outputs": text["inputs"]}, "regress"),
            signature("hollow", text, {"y": ("hollow", "DT_FLOAT", None)}),
            signature("serving_default", text, text)))
        for run in range(65):
            self.write(f"logs/{run}/x.tfevents", records.scalar(0))
        self.configure("workers = 2", job("m", "m", "serve = true"))
        self.launch(**CAPPED)
        for path, body, flags, status, words in REQUESTS:
            with self.subTest(words):
                reply = self.curl(path, body, *flags)
                self.assertIn(words, reply.body)
                self.assertEqual(reply.status, status)
        streams = [self.connect() for _ in range(65)]
        replies = [each.request("GET", "/api/stream") or each.getresponse() for each in streams]
        self.assertEqual([reply.status for reply in replies], [200] * 64 + [429])
        self.assertIn(b"The limit is 64 event streams", replies[-1].read())
        self.assertEqual(self.predict({"inputs": "a"}).body, {"outputs": "a"})

    def test_a_command_for_the_daemon_has_a_limit(self):
        self.serve()
        self.assertIn("must be under 4096", self.admin("tap", "m", "x" * 4096, status=1).stderr)

    if not is_sanitized():  # These need the cap on memory.
        def test_a_reload_that_runs_out_of_memory_leaves_the_daemon_serving(self):
            self.publish("m/1", line_model())
            serving = ["workers = 2", job("m", "m", "serve = true")]
            self.configure(*serving)
            self.launch(**CAPPED)
            self.write_huge("big.pb", b"", GIB)
            self.write_huge("big.npy", start := npy_header((GIB,)), len(start) + GIB)
            for added, words in [(job("n", "big.pb"), "big.pb: out of memory"),
                                 (JOB + 'feeds = { x = "big.npy" }', "big.npy: out of memory")]:
                self.configure(*serving, added)
                self.assertIn(words, self.admin("reload", status=1).stderr)
            self.assertEqual(self.predict().body, {"predictions": [2.5]})

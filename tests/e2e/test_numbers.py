"""Seeded numbers of every dtype, from each kind of writer, through each form of output."""

import csv
import io
import json
import math
import random
import re
import struct
from collections import namedtuple

from dashboards import DashboardCase
from harness import constant
from records import event, field, scalar, varint
from service import node

# `code` is the struct module's, and `listed` is the TensorProto field that has such values.
DType = namedtuple("DType", "name number code listed")
REALS = [DType(*each) for each in [
    ("float", 1, "f", 5), ("double", 2, "d", 6), ("half", 19, "e", 13), ("bfloat16", 14, "f", 13),
    ("int8", 6, "b", 7), ("int16", 5, "h", 7), ("int32", 3, "i", 7), ("int64", 9, "q", 10),
    ("uint8", 4, "B", 7), ("uint16", 17, "H", 7), ("uint32", 22, "I", 16), ("uint64", 23, "Q", 17),
    ("bool", 10, "?", 11)]]
COMPLEXES = [DType("complex64", 8, "f", 9), DType("complex128", 18, "d", 12)]
FLOAT, DOUBLE, HALF, BFLOAT16 = REALS[:4]
UINT8 = REALS[8]


def pack(dtype, value):
    packed = struct.pack("<" + dtype.code, value)
    return packed[2:] if dtype is BFLOAT16 else packed


def unpack(dtype, data):
    return struct.unpack("<" + dtype.code, b"\0\0" + data if dtype is BFLOAT16 else data)[0]


def samples(dtype):
    """Zero, -0, the least subnormal, the extremes, and random bits that may end in zeros."""
    size = len(pack(dtype, 0))
    width, seeded = 8 * size, random.Random(dtype.number)
    top = 1 << width - 1
    patterns = [0, 1, top, top - 1, 2 * top - 1, top >> 1, (top >> 1) + 1]
    patterns += [seeded.getrandbits(width) >> shift << shift
                 for shift in seeded.choices(range(width), k=13)]
    values = [unpack(dtype, bits.to_bytes(size, "little")) for bits in patterns]
    if dtype.code in "fd":
        values += [unpack(dtype, pack(dtype, value)) for value in (0.1, 2.0**30, 200000032, 2**-20)]
    if dtype is DOUBLE:
        values += [unpack(FLOAT, pack(FLOAT, 0.1)), 0.1 + 0.2, 2.0**70, math.inf]
    return values


def listed(dtype, values):
    if dtype.listed == 13:
        values = [int.from_bytes(pack(dtype, value), "little") for value in values]
    elif dtype.code in "fd":
        return field(dtype.listed, content(dtype, values))
    return field(dtype.listed, b"".join(varint(value % 2**64) for value in values))


def listed_by_pytorch(dtype, values):
    if dtype in (HALF, BFLOAT16):
        bits = [struct.unpack("i", struct.pack("f", value))[0] for value in values]
        return field(13, b"".join(varint(each % 2**64) for each in bits))
    return listed(dtype._replace(listed=16) if dtype is UINT8 else dtype, values)


def content(dtype, values):
    return b"".join(pack(dtype, value) for value in values)


def as_content(dtype, values):
    return field(4, content(dtype, values))


ENCODINGS = [as_content, listed, listed_by_pytorch]


def tensor_value(plugin, dtype, dims, elements):
    shape = field(2, b"".join(field(2, b"\x08" + varint(size)) for size in dims))
    return field(9, field(1, field(1, plugin))) + field(
        8, b"\x08" + varint(dtype.number) + shape + elements)


def graph_constant(name, dtype, values, dims=()):
    shape = " ".join(f"dim {{ size: {size} }}" for size in dims)
    data = "".join(f"\\x{byte:02x}" for byte in content(dtype, values))
    return constant(name, f"DT_{dtype.name.upper()}",
                    f'tensor_shape {{ {shape} }} tensor_content: "{data}"')


def keep_digits(text):
    return json.loads(text, parse_int=str, parse_float=str)


def count(dtype, values):
    return len(values) // (2 if dtype in COMPLEXES else 1)


def parts(dtype):
    """Real and imaginary parts take turns."""
    values = samples(dtype)
    return values[:len(values) // 2 * 2]


def split_elements(text):
    return re.findall(r"[+-]?(?:nan|inf|[\d.]+(?:e[+-]\d+)?)", text)


class NumbersTest(DashboardCase):
    def assert_reads_as(self, text, dtype, value, where):
        """Only a float32 may be given with fewer digits than a double needs to be that number."""
        message = f"{where}: {dtype.name} {value!r} came out as {text}"
        if dtype.code not in "efd":
            self.assertEqual(text, str(int(value)), message)
        elif math.isnan(value):
            self.assertTrue(math.isnan(float(text)), message)
        elif dtype is FLOAT and not (value.is_integer() and abs(value) < 2**63):
            self.assertEqual(pack(FLOAT, float(text)), pack(FLOAT, value), message)
        else:
            self.assertEqual(pack(DOUBLE, float(text)), pack(DOUBLE, value), message)

    def assert_elements(self, text, dtype, values):
        texts = split_elements(text)
        self.assertEqual(len(texts), len(values), text)
        for each, value in zip(texts, values):
            if dtype.code not in "efd":
                self.assertEqual(each, str(int(value)), text)
            elif math.isnan(value):
                self.assertIn("nan", each)
            else:
                wide = DOUBLE if dtype.code == "d" else FLOAT
                self.assertEqual(pack(wide, float(each)), pack(wide, value), text)

    def json_rows(self, *args):
        lines = self.call(*args, "--format", "jsonl").stdout.splitlines()
        return {row["tag"]: row["value"] for row in map(keep_digits, lines)}

    def table(self, *args):
        return list(csv.DictReader(io.StringIO(self.call("export", *args).stdout)))

    def raw_api(self, route, **query):
        connection = self.request(f"/api/{route}", **query)
        self.addCleanup(connection.close)
        return keep_digits(connection.getresponse().read())

    def check_scalars(self, expected):
        """`expected` has the dtype and value of each tag in `logs`."""
        def column(index, *args):
            rows = [line.split() for line in self.call(*args).stdout.splitlines()]
            return {row[index]: row[-1] for row in rows if "scalar" in row}

        self.call("rewrite", "logs", "-o", "rewritten")
        self.call("repair", "logs", "-o", "repaired")
        self.show()
        self.await_loaded()
        [wide] = self.table("logs", "--format", "wide")
        [run] = keep_digits(self.call("ls", "logs", "--format", "json").stdout)["runs"]
        forms = {
            "cat": column(-2, "cat", "logs"),
            "tail": column(-2, "tail", "logs", "-n", len(expected)),
            "ls": column(0, "ls", "logs"),
            "ls as JSON": {series["tag"]: series["last_value"] for series in run["series"]},
            "jsonl": self.json_rows("cat", "logs"),
            "csv": {row["tag"]: row["value"] for row in self.table("logs")},
            "wide": wide,
            "rewrite": self.json_rows("export", "rewritten"),
            "repair": self.json_rows("export", "repaired"),
            "events": {each["tag"]: each["value"]
                       for each in self.raw_api("events", limit=10_000)["events"]},
            "tags": {each["tag"]: each["last_value"]
                     for each in self.raw_api("tags", limit=10_000)["tags"]},
            "series": {tag: self.raw_api("series", tag=tag)["series"][0]["points"][0]["value"]
                       for tag in expected},
            "metrics": dict(re.findall(r'graphtap_scalar{.*tag="(.*)"} (.*)',
                                       self.fetch("/metrics").body)),
        }
        for form, texts in forms.items():
            for tag, (dtype, value) in expected.items():
                self.assert_reads_as(texts[tag], dtype, value, f"{form}, {tag}")

    def check_tensors(self, expected):
        self.call("rewrite", "logs", "-o", "rewritten")
        rows = self.json_rows("cat", "rewritten")
        cells = {row["tag"]: row["value"] for row in self.table("logs", "--kind", "tensor")}
        paths = {row["tag"]: row["value"] for row in self.table("logs", "--files", "files")}
        for tag, (dtype, values) in expected.items():
            with self.subTest(tag):
                self.assertEqual(rows[tag]["dtype"], dtype.name)
                self.assert_elements(str(rows[tag]["elements"]).replace("True", "1")
                                     .replace("False", "0"), dtype, values)
                self.assert_elements(cells[tag].split(" ", 2)[2], dtype, values)
                data = (self.dir / paths[tag]).read_bytes().split(b"\n", 1)[1]
                size = len(pack(dtype, 0))
                saved = [unpack(dtype, data[at:at + size]) for at in range(0, len(data), size)]
                self.assertEqual(repr(saved), repr(values))

    def run_graph(self, graph, fetches):
        self.write("m.pbtxt", graph)
        flags = [f"--fetch={name}" for name in fetches]
        return self.call("run", "m.pbtxt", "--logdir", "logs/run", *flags).stdout

    def test_fetched_scalars(self):
        expected = {f"{dtype.name}_{i}": (dtype, value)
                    for dtype in REALS for i, value in enumerate(samples(dtype))}
        shown = self.run_graph("".join(graph_constant(name, dtype, [value])
                                       for name, (dtype, value) in expected.items()), expected)
        self.assertEqual(len(shown.splitlines()), len(expected))
        for line, (dtype, value) in zip(shown.splitlines(), expected.values()):
            self.assert_elements(line.split(" = ")[1], dtype, [value])
        self.check_scalars(expected)

    def test_other_writers_scalars(self):
        for encode in ENCODINGS:
            with self.subTest(encode.__name__):
                self.setUp()
                expected = {f"{dtype.name}_{i}": (dtype, value)
                            for dtype in REALS for i, value in enumerate(samples(dtype))}
                self.append("run", b"".join(
                    event(1, tag, tensor_value(b"scalars", dtype, [], encode(dtype, [value])))
                    for tag, (dtype, value) in expected.items()))
                self.check_scalars(expected)

    def test_integers_and_doubles_that_were_stored_as_a_float32(self):
        int64 = REALS[7]
        expected = {f"x{i}": each for i, each in enumerate([
            (int64, 1073741824), (int64, 1798678272), (int64, -2**63), (int64, 2**62 + 2**39),
            (DOUBLE, 200000032.0), (DOUBLE, 1234567.125), (DOUBLE, -0.0), (DOUBLE, 2**-14)])}
        self.append("run", b"".join(scalar(1, tag, value) for tag, (_, value) in expected.items()))
        self.check_scalars(expected)

    def test_other_writers_tensors(self):
        cases = {f"{dtype.name}_{encode.__name__}": (dtype, encode)
                 for dtype in REALS + COMPLEXES for encode in ENCODINGS}
        for tag, (dtype, encode) in cases.items():
            values = parts(dtype)
            self.append("run", event(1, tag, tensor_value(b"tensor", dtype, [count(dtype, values)],
                                                          encode(dtype, values))))
        self.check_tensors({tag: (dtype, parts(dtype)) for tag, (dtype, _) in cases.items()})

    def test_a_graphs_tensor_summaries_and_complex_fetches(self):
        expected = {dtype.name: (dtype, parts(dtype)) for dtype in REALS + COMPLEXES}
        graph = constant("metadata", "DT_STRING", "")
        for tag, (dtype, values) in expected.items():
            graph += (graph_constant(f"{tag}/x", dtype, values, [count(dtype, values)])
                      + constant(f"{tag}/tag", "DT_STRING", f'string_val: "{tag}"')
                      + node(tag, "TensorSummaryV2", f"{tag}/tag", f"{tag}/x", "metadata"))
        graph += graph_constant("z", COMPLEXES[0], [3, -4])
        self.assertIn("z (complex64) = 3-4j\n", self.run_graph(graph, [*expected, "z"]))
        self.check_tensors({**expected, "z": (COMPLEXES[0], [3.0, -4.0])})

    def test_values_in_the_list_of_another_type_do_not_pass_for_zero(self):
        self.append("run", event(1, "x", tensor_value(b"scalars", FLOAT, [], listed(DOUBLE, [2]))))
        [row] = self.cat()
        self.assertEqual((row["kind"], row["value"]["elements"]), ("tensor", None))

    def test_hparams_and_a_histograms_edges_keep_their_digits(self):
        numbers = {"rate": 0.000123456789, "seed": 1234567890123.0}
        entries = b"".join(
            field(1, field(1, name.encode()) + field(2, b"\x11" + pack(DOUBLE, value)))
            for name, value in numbers.items())
        plugin = field(9, field(1, field(1, b"hparams") + field(2, field(3, entries))))
        edges = as_content(DOUBLE, [0.1234567891, 1234567.5, 3])
        self.append("run", event(0, "hparams", plugin + field(8, b"\x08\x01"))
                    + event(0, "h", tensor_value(b"histograms", DOUBLE, [1, 3], edges)))
        rows = self.table("logs", "--kind", "other,histogram")
        self.assertEqual([row["value"] for row in rows], [
            "rate=0.000123456789 seed=1234567890123", "3 values from 0.1234567891 to 1234567.5"])
        self.assertEqual(self.cat()[0]["value"], numbers)

    def test_the_extremes_of_a_bucket_of_large_integers_are_exact(self):
        int64 = REALS[7]
        self.append("run", b"".join(
            event(step, "x", tensor_value(b"scalars", int64, [], listed(int64, [2**62 + value])))
            for step, value in enumerate([3, 1, 7, 5])))
        self.show()
        self.await_loaded()
        [point] = self.api("series", tag="x", width=1, to=7)["series"][0]["points"]
        self.assertEqual((point["min"], point["max"]), (2**62 + 1, 2**62 + 7))

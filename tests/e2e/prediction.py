"""Writes and reads TensorFlow Serving's messages by their field numbers, sharing no code or schema
with graphtap."""

import struct
from collections import defaultdict

from records import field, varint

DT_FLOAT, DT_STRING = 1, 7


def number(tag, value):
    return varint(tag << 3) + varint(value % 2**64)


def text(tag, value):
    return field(tag, value.encode())


def parse(message):
    """Returns the values of each field, as integers or bytes."""
    fields, at = defaultdict(list), 0
    while at < len(message):
        key, at = take_varint(message, at)
        if key & 7 == 0:
            value, at = take_varint(message, at)
        else:
            size, at = take_varint(message, at) if key & 7 == 2 else (8 if key & 7 == 1 else 4, at)
            value, at = message[at:at + size], at + size
        fields[key >> 3].append(value)
    return fields


def take_varint(data, at):
    value = shift = 0
    while data[at] & 128:
        value, at, shift = value | (data[at] & 127) << shift, at + 1, shift + 7
    return value | data[at] << shift, at + 1


def model_spec(name="m", signature="", version=None, label=None):
    choice = b"" if version is None else field(2, number(1, version))
    return field(1,
                 text(1, name) + text(3, signature) + choice + (text(4, label) if label else b""))


def tensor(dtype, dims, values):
    """`values` are the fields that hold the elements."""
    return number(1, dtype) + field(2, b"".join(field(2, number(1, d)) for d in dims)) + values


def float_tensor(*values):
    return tensor(DT_FLOAT, [len(values)], field(5, struct.pack(f"<{len(values)}f", *values)))


def predict_request(inputs, outputs=(), **model):
    return (model_spec(**model) + b"".join(text(3, key) for key in outputs)
            + b"".join(field(2, text(1, key) + field(2, value)) for key, value in inputs.items()))


def outputs_of(reply):
    """Returns each output's TensorProto, parsed."""
    return {entry[1][0].decode(): parse(entry[2][0]) for entry in map(parse, parse(reply)[1])}


def floats_of(reply, key="y"):
    return [value for value, in struct.iter_unpack("<f", outputs_of(reply)[key][5][0])]


def example(**features):
    """Each feature is one float."""
    return field(1, b"".join(
        field(1, text(1, key) + field(2, field(2, field(1, struct.pack("<f", value)))))
        for key, value in features.items()))


def examples_input(examples, context=None):
    listed = b"".join(field(1, each) for each in examples)
    return field(2, field(1, listed) if context is None else field(2, listed + field(2, context)))

"""One-node ONNX models, across each op's attributes, dtypes and opsets."""

from collections import namedtuple
from itertools import product

import numpy as np
from onnx import TensorProto, helper, numpy_helper

# An input is an array, or None to leave it out. An op of another domain is DOMAIN.OP. `after` has
# nodes that read the outputs, and the last one's outputs are then compared instead.
Case = namedtuple("Case", "op inputs attrs opsets outputs after", defaults=[{}, None, 1, ()])
random = np.random.default_rng(1)
REALS = [np.float32, np.float64, np.float16]
NUMBERS = REALS + [np.int32, np.int64, np.uint8, np.int8]


def some(*shape, dtype=np.float32, low=-2.0, high=2.0):
    if np.issubdtype(dtype, np.integer):
        signed = np.issubdtype(dtype, np.signedinteger) and low < 0
        return random.integers(-9 if signed else 1, 10, shape).astype(dtype)
    return np.asarray(random.uniform(low, high, shape) > 0 if dtype == bool
                      else random.uniform(low, high, shape), dtype)


def ints(*values):
    return np.array(values, np.int64)


def one(value, dtype=np.float32):
    return np.array(value, dtype)


def grid(**choices):
    for values in product(*choices.values()):
        yield {key: value for key, value in zip(choices, values) if value is not None}


def since(first, last=26):
    return range(first, last + 1)


def elementwise():
    for op, dtype in product("Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Erf Exp Floor "
                             "HardSwish Identity IsNaN Log Mish Neg Reciprocal Relu Round Sigmoid "
                             "Sign Sin Sinh Softplus Softsign Sqrt Tan Tanh BitwiseNot".split(),
                             NUMBERS):
        yield Case(op, [some(3, 20, dtype=dtype)])
    for op, dtype in product("Add Sub Mul Div Equal Greater Less GreaterOrEqual LessOrEqual Max "
                             "Min Sum Mean Mod Pow PRelu BitwiseAnd BitwiseOr BitwiseXor And Or "
                             "Xor".split(), NUMBERS + [bool]):
        yield Case(op, [some(2, 3, 4, dtype=dtype), some(3, 1, dtype=dtype, low=1)])
    for dtype in NUMBERS:
        x = some(3, 4, dtype=dtype)
        yield Case("Mod", [x, -some(4, dtype=dtype, low=1)], {"fmod": 1})
        yield Case("Pow", [abs(x), one(2, np.int64)])
        yield Case("Pow", [abs(x), one(0.5)])
        yield Case("Max", [x, x[::-1], x[0]])
        yield Case("Where", [some(4, dtype=bool), x, x[:, :1]])
        yield Case("CastLike", [some(5, low=0, high=99), x])
        for bounds in [(1, 2), (None, 1), (0, None), (2, 1), (0, 6)]:
            yield Case("Clip", [x] + [b if b is None else one(b, dtype) for b in bounds])
        for to in (1, 2, 3, 6, 7, 9, 10, 11):
            yield Case("Cast", [abs(x)], {"to": to})
    yield Case("Cast", [np.array(["1.5", "-3", "1e3"], object)], {"to": 1})
    yield Case("Cast", [ints(1, -20)], {"to": 8})
    yield Case("Not", [some(5, dtype=bool)])
    yield Case("Clip", [some(9)], {"min": -1.0, "max": 0.5}, since(9, 10))
    for op, choices in {
        "Elu": dict(alpha=[None, 0.5]), "Celu": dict(alpha=[None, 2.0]),
        "Selu": dict(alpha=[None, 2.0], gamma=[None, 3.0]), "LeakyRelu": dict(alpha=[None, 1.5]),
        "HardSigmoid": dict(alpha=[None, 0.5], beta=[None, 0.6]),
        "ThresholdedRelu": dict(alpha=[None, 0.3]), "Gelu": dict(approximate=[None, "tanh"]),
        "Shrink": dict(lambd=[None, 1.0], bias=[None, 1.5]),
    }.items():
        yield from (Case(op, [some(4, 9)], attrs) for attrs in grid(**choices))
    for attrs in grid(detect_negative=[0, 1], detect_positive=[0, 1]):
        yield Case("IsInf", [one([1, np.inf, -np.inf, np.nan])], attrs)
    for way in ("LEFT", "RIGHT"):
        yield Case("BitShift", [some(4, dtype=np.uint32)] * 2, {"direction": way})
    for dtype in (np.uint8, np.int8):
        for scale, zero in [(one(0.01), one(3, dtype)), (one([.1, .2, .3]), one([1, 2, 3], dtype))]:
            yield Case("QuantizeLinear", [some(2, 3, 4), scale, zero])
            yield Case("DequantizeLinear", [some(2, 3, 4, dtype=dtype), scale, zero])


def reductions():
    for name, dtype in product("Sum Mean Prod Max Min L1 L2 SumSquare LogSum LogSumExp".split(),
                               [np.float32, np.float64, np.int32]):
        x = some(2, 3, 2, dtype=dtype, low=0.5)
        for attrs in grid(axes=[None, [1], [-1, 0]], keepdims=[0, 1]):
            yield Case("Reduce" + name, [x], attrs, [11, 12])
            axes = attrs.pop("axes", [])
            yield Case("Reduce" + name, [x, ints(*axes)], attrs, [13, 18, 20])
    yield Case("ReduceSum", [some(2, 3), ints()], {"noop_with_empty_axes": 1})
    yield Case("ReduceMax", [some(2, 3, dtype=bool), ints(1)])
    for op, attrs in product(["ArgMax", "ArgMin"],
                             grid(axis=[None, -1], keepdims=[0, 1], select_last_index=[None, 1])):
        yield Case(op, [some(4, 30, dtype=np.int32)], attrs)
    for attrs in grid(exclusive=[0, 1], reverse=[0, 1]):
        yield Case("CumSum", [some(3, 4), one(-1, np.int32)], attrs)
    for attrs, dtype in product(grid(axis=[None, 0], largest=[0, 1]), [np.float32, np.int64]):
        yield Case("TopK", [some(4, 5, dtype=dtype), ints(3)], attrs, outputs=2)
    yield Case("TopK", [some(4, 5)], {"k": 2}, [9], 2)
    for op, attrs in product(["Softmax", "LogSoftmax", "Hardmax"], grid(axis=[None, 0, 1, 2, -1])):
        yield Case(op, [some(2, 3, 4)], attrs)


def shapes():
    x = some(2, 3, 4)
    for sizes in [(4, 6), (0, -1), (2, 0, 2, 2), (-1,)]:
        yield Case("Reshape", [x, ints(*sizes)])
    yield Case("Reshape", [some(0, 3), ints(3, 0)], {"allowzero": 1})
    for axes in [[0], [-1], [4, 1], [-1, 0, -3]]:
        yield Case("Unsqueeze", [x, ints(*axes)])
        yield Case("Unsqueeze", [x], {"axes": axes}, since(11, 12))
    for axes in [None, [0], [-2, 0]]:
        yield Case("Squeeze", [some(1, 3, 1, 2), axes and ints(*axes)])
        yield Case("Squeeze", [some(1, 3, 1, 2)], {"axes": axes} if axes else {}, since(11, 12))
    for op, choices in {
        "Flatten": dict(axis=[None, 0, 3, -1]), "Transpose": dict(perm=[None, [1, 2, 0]]),
        "Shape": dict(start=[None, 1, -9], end=[None, -1, 9]), "Size": {}, "NonZero": {},
        "LpNormalization": dict(p=[1, 2], axis=[0, -1]), "Trilu": dict(upper=[0, 1]),
    }.items():
        yield from (Case(op, [x], attrs) for attrs in grid(**choices))
    for start, end, step in product([0, 1, -2, 99, -99], [0, 3, -1, 2**63 - 1, -2**63], [1, 2, -1]):
        if (end, step) != (2**63 - 1, -1):  # ONNX Runtime takes that end for the start.
            yield Case("Slice", [x, ints(start), ints(end), ints(-1), ints(step)], {}, [13])
    yield Case("Slice", [x, ints(1, 0), ints(2, 2)])
    yield Case("Slice", [x], {"starts": [1], "ends": [99], "axes": [2]}, [9])
    yield Case("Split", [x], {"axis": -1}, since(11, 17), 2)
    yield Case("Split", [x], {"axis": 2, "split": [1, 3]}, since(9, 12), 2)
    yield Case("Split", [x, ints(0, 1, 2)], {"axis": 1}, outputs=3)
    yield Case("Split", [some(7, 2)], {"num_outputs": 4}, outputs=4)
    for mode, pads in product(["constant", "edge", "reflect", "wrap"],
                              [(0, 1, 2, 1, 0, 3), (0, -1, 1, 0, 0, -1)]):
        yield Case("Pad", [x, ints(*pads), one(7)], {"mode": mode}, [19, 21])
        yield Case("Pad", [x, ints(1, 2), None, ints(-2)], {"mode": mode}, [19])
    yield Case("Pad", [x], {"pads": [0, 1, 0, 1, 0, 1], "value": 3.0}, since(9, 10))
    for attrs in grid(blocksize=[2], mode=[None, "CRD"]):
        yield Case("DepthToSpace", [some(2, 8, 2, 3)], attrs)
    yield Case("SpaceToDepth", [some(2, 3, 4, 6)], {"blocksize": 2})
    yield Case("Concat", [x, x[:, :1], x[:, :0]], {"axis": -2})
    yield Case("Concat", [x], {"axis": 0})
    yield Case("Expand", [some(3, 1), ints(2, 1, 4)])
    yield Case("Tile", [x, ints(1, 2, 3)])
    yield Case("Trilu", [x, one(-1, np.int64)])
    yield from (Case("EyeLike", [x[0]], attrs) for attrs in grid(k=[None, 1], dtype=[None, 7]))
    yield Case("ConstantOfShape", [ints(2, 3)])
    yield Case("ConstantOfShape", [ints(2)], {"value": numpy_helper.from_array(ints(5))})
    for name, value in [("value_float", 1.5), ("value_ints", [1, 2]), ("value_floats", [.5]),
                        ("value", helper.make_tensor("t", TensorProto.FLOAT16, [2], [1, 2.5]))]:
        yield Case("Constant", [], {name: value})
    for numbers, dtype in product([(1, 9, 2), (9, 1, -3), (1, 9, -1)], [np.float32, np.int64]):
        yield Case("Range", [one(number, dtype) for number in numbers])
    yield Case("Dropout", [x], {}, since(12), 2)
    yield Case("Dropout", [x], {"ratio": 0.3}, since(9, 11))


def indexing():
    x = some(3, 4, 5)
    picks = random.integers(-3, 3, (2, 3, 2))
    for axis in (0, 1, -1):
        yield Case("Gather", [x, picks[0]], {"axis": axis})
        yield Case("Gather", [x, one(-1, np.int32)], {"axis": axis})
        yield Case("GatherElements", [x, picks], {"axis": axis})
        yield Case("Compress", [x, np.array([True, False, True])], {"axis": axis})
        yield Case("OneHot", [picks[0], one(4), one([2, 5])], {"axis": axis})
    yield Case("OneHot", [picks[0], one(4), one([2, 5])], {"axis": -2})
    yield Case("Compress", [x, np.array([False, True, True])])
    yield Case("GatherND", [x, picks])
    yield Case("GatherND", [x, picks[0, :, :1]], {"batch_dims": 1})
    yield Case("Scatter", [x[0], ints(1, 0)[None], some(1, 2)], {"axis": 1}, since(9, 10))
    for attrs in grid(reduction=[None, "add", "mul", "max", "min"]):
        yield Case("ScatterElements", [x[0], ints(1, -1)[None], some(1, 2)], {"axis": 1, **attrs})
        yield Case("ScatterND", [x, ints([0, 1], [2, -1]), some(2, 5)], attrs)
    yield Case("ReverseSequence", [x, ints(1, 3, 2, 3)])
    yield Case("ReverseSequence", [x, ints(1, 4, 2)], {"batch_axis": 0, "time_axis": 1})


def layers():
    for (a, b), dtype in product([((3, 4), (4, 2)), ((4,), (4,)), ((2, 3, 4), (4,)),
                                  ((4,), (2, 4, 3)), ((2, 1, 3, 4), (5, 4, 2))], NUMBERS):
        yield Case("MatMul", [some(*a, dtype=dtype), some(*b, dtype=dtype)])
    for attrs, bias in product(grid(transA=[0, 1], transB=[0, 1], alpha=[None, .5], beta=[2.0]),
                               [None, some(4), some(4, 1)]):
        yield Case("Gemm", [some(4, 4), some(4, 4), bias], attrs, [11, 13])
    for equation, count in [("ij,jk", 2), ("...ii->...i", 1), ("ba", 1), ("i j, k j -> k i", 2)]:
        yield Case("Einsum", [some(3, 3) for _ in range(count)], {"equation": equation})
    for dims in [(2, 4), (2, 4, 3), (2, 4, 3, 5)]:
        x, vectors = some(*dims), [some(4, low=.5) for _ in range(4)]
        yield Case("BatchNormalization", [x, *vectors], {"epsilon": 0.1})
        yield Case("InstanceNormalization", [x, *vectors[:2]])
        yield Case("GroupNormalization", [x, *vectors[:2]], {"num_groups": 2}, [21])
        yield Case("GroupNormalization", [x, some(2), some(2)], {"num_groups": 2}, [18])
        yield Case("GlobalAveragePool", [x])
        yield Case("GlobalMaxPool", [x])
        for axis in (-1, 1):
            scale = some(*dims[axis:])
            yield Case("LayerNormalization", [x, scale, scale * 2], {"axis": axis}, outputs=3)
            yield Case("LayerNormalization", [x, scale], {"axis": axis, "epsilon": 0.1})
    yield Case("LRN", [some(2, 6, 3, 3)], {"size": 3, "alpha": 0.1, "bias": 2.0})


def windows():
    for rank in (1, 2, 3):
        x = some(2, 4, *[7, 6, 5][:rank])
        pads = [{"pads": [1, 0, 1][:rank] + [1, 1, 0][:rank]}, {}, {"auto_pad": "SAME_UPPER"},
                {"auto_pad": "SAME_LOWER"}, {"auto_pad": "VALID"}]
        sizes = [3, 2, 2][:rank]
        for padding, attrs in product(pads, grid(strides=[None, [2] * rank],
                                                 dilations=[None, [2] * rank])):
            attrs = {**attrs, **padding}
            if "dilations" in attrs and "SAME" in attrs.get("auto_pad", ""):
                continue  # ONNX Runtime refuses that, or leaves the dilations out of the padding.
            for group in (1, 2, 4):
                yield Case("Conv", [x, some(8, 4 // group, *sizes), some(8)],
                           {"group": group, **attrs}, [11])
                yield Case("ConvTranspose", [x, some(4, 2, *sizes)],
                           {"group": group, **attrs}, [11])
            ceil_modes = [None, None if "auto_pad" in attrs else 1]
            for more in grid(kernel_shape=[sizes], ceil_mode=ceil_modes):
                yield Case("MaxPool", [x], {**attrs, **more}, [12])
                yield Case("MaxPool", [x], {**attrs, **more, "storage_order": rank % 2}, [12], 2)
                yield Case("LpPool", [x], {**attrs, **more, "p": 3}, [18])
                for counts in (0, 1):
                    yield Case("AveragePool", [x],
                               {**attrs, **more, "count_include_pad": counts}, [19])
    x = some(1, 2, 3, 4)
    for attrs in [{"output_padding": [1, 0]}, {"output_shape": [7, 10]}, {"output_shape": [6, 8]}]:
        yield Case("ConvTranspose", [x, some(2, 3, 3, 3), some(3)], {"strides": [2, 2], **attrs})
    yield Case("MaxPool", [some(1, 1, 4, 4, dtype=np.uint8)], {"kernel_shape": [2, 2]})
    yield Case("Conv", [x.astype(np.float16), some(2, 2, 2, 2, dtype=np.float16)])


def resizing():
    x = some(1, 2, 4, 5)
    for attrs in grid(mode=["nearest", "linear", "cubic"], coordinate_transformation_mode=[
            "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
            "asymmetric"]):
        for scales in [(1, 1, 2, 3), (1, 1, .6, .7), (1, 1, 1.7, .3)]:
            yield Case("Resize", [x, None, one(scales)], attrs, [19])
        yield Case("Resize", [x, None, None, ints(1, 2, 7, 3)], attrs, [19])
    for attrs in [*grid(nearest_mode=["round_prefer_ceil", "floor", "ceil"]),
                  *grid(mode=["cubic"], cubic_coeff_a=[-.5], exclude_outside=[0, 1])]:
        yield Case("Resize", [x, None, None, ints(1, 2, 8, 3)], attrs)
    for attrs in grid(mode=["linear", "cubic"], antialias=[1]):
        yield Case("Resize", [x, None, one([1, 1, .6, .6])], attrs)
    for policy in ("not_larger", "not_smaller"):
        yield Case("Resize", [x, None, None, ints(7, 7)],
                   {"axes": [3, 2], "keep_aspect_ratio_policy": policy})
    yield Case("Resize", [x, one([0, 0, .4, .6, 1, 1, 1.2, .8]), None, ints(1, 2, 3, 3)],
               {"mode": "linear", "extrapolation_value": 9.0,
                "coordinate_transformation_mode": "tf_crop_and_resize"})
    for mode, scales in product(["nearest", "linear"], [(1, 1, 2, 2.5), (1, 1, .6, .5)]):
        yield Case("Resize", [x, one(scales)], {"mode": mode}, [10])
        yield Case("Upsample", [x, one(scales)], {"mode": mode}, [9])


def recurrent():
    for (op, gates, states), direction in product([("RNN", 1, 1), ("GRU", 3, 1), ("LSTM", 4, 2)],
                                                  ["forward", "reverse", "bidirectional"]):
        ways = 2 if direction == "bidirectional" else 1
        weights = [some(5, 2, 3), some(ways, gates * 4, 3) / 2, some(ways, gates * 4, 4) / 2]
        rest = [some(ways, gates * 8), one([5, 2], np.int32),
                *(some(ways, 2, 4) for _ in range(states)), *[some(ways, 12)] * (states - 1)]
        extras = {"RNN": {"activations": ["Relu"] * ways}, "GRU": {"linear_before_reset": 1},
                  "LSTM": {"input_forget": 1}}[op]
        for inputs, more in product([weights, weights + rest], [{}, {"clip": 0.7}, extras]):
            yield Case(op, inputs, {"hidden_size": 4, "direction": direction, **more}, [9, 14],
                       1 + states)


def control():
    def graph(nodes, inputs, outputs):
        def infos(entries):
            return [helper.make_tensor_value_info(*entry) for entry in entries]
        return helper.make_graph([helper.make_node(op, given.split(), [made])
                                  for op, given, made in nodes], "g", infos(inputs), infos(outputs))
    number, flag = TensorProto.FLOAT, TensorProto.BOOL
    branches = {f"{side}_branch": graph([(op, "in0", side)], [], [(side, flag, None)])
                for side, op in [("then", "Not"), ("else", "Identity")]}
    yield from (Case("If", [np.array([value])], branches) for value in (True, False))
    body = graph([("Add", "v in2", "w"), ("ReduceMax", "w", "most"), ("Add", "in2 in2", "two"),
                  ("Mul", "two two", "four"), ("Less", "most four", "more")],
                 [("i", TensorProto.INT64, []), ("c", flag, None), ("v", number, None)],
                 [("more", flag, None), ("w", number, None), ("two", number, [1])])
    for turns, goes in [(2, True), (9, True), (0, True), (None, True), (9, False)]:
        yield Case("Loop", [turns if turns is None else one(turns, np.int64), one(goes, bool),
                            one([1])], {"body": body}, [11, 13, 21], 2)


def halves():
    """Long rows and large values, which only an accumulator of floats gets right."""
    for x in (some(2, 3, 3000, dtype=np.float16, low=0), some(2, 3, 20, dtype=np.float16) * 100,
              some(2, 3, 8, dtype=np.float16, low=1) * 20000):
        for name in "Sum Mean Prod L1 L2 SumSquare LogSum".split():
            yield Case("Reduce" + name, [x, ints(-1)], {}, [18])
        # For halves ONNX Runtime does not subtract the maximum, and overflows past 709.
        yield Case("ReduceLogSumExp", [x.clip(max=700), ints(-1)], {}, [18])
        for op in ("LpNormalization Softmax LogSoftmax GlobalAveragePool Gelu Mish HardSwish Selu "
                   "Softplus Softsign").split():
            yield Case(op, [x], {}, [21])
        yield Case("CumSum", [x, one(-1, np.int64)], {}, [21])
        yield Case("Sum", [x, x, -x], {}, [21])
        yield Case("Mean", [x, x, x], {}, [21])
        yield Case("Einsum", [x, x], {"equation": "abc,abd->a"}, [21])
        yield Case("Gemm", [x[0], x[1]], {"transB": 1, "alpha": 1e-6}, [21])
        yield Case("AveragePool", [x], {"kernel_shape": [7], "pads": [3, 3]}, [21])
        vectors = [some(3, dtype=np.float16, low=.5) for _ in range(4)]
        yield Case("InstanceNormalization", [x, *vectors[:2]], {}, [21])
        yield Case("BatchNormalization", [x, *vectors], {}, [21])
        yield Case("LayerNormalization", [x, some(x.shape[-1], dtype=np.float16)], {}, [21])
    for case in recurrent():
        yield case._replace(opsets=[14], inputs=[
            x.astype(np.float16) if x.dtype == np.float32 else x for x in case.inputs])


def all_cases():
    for family in (elementwise, reductions, shapes, indexing, layers, windows, resizing, recurrent,
                   control, halves):
        yield from family()

"""One-node models of the ops of whole kinds of model: transformers, detectors, audio, text, trees,
and what ONNX Runtime's optimizer and quantizer write."""

from itertools import product

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from onnx_cases import Case, grid, ints, one, random, some

ML, MS = "ai.onnx.ml.", "com.microsoft."
BYTES = [np.uint8, np.int8]


def words(*texts):
    return np.array(texts, object)


def floats(*shape, **bounds):
    return some(*shape, **bounds).ravel().tolist()


def levels(*shape, dtype=np.uint8, largest=255):
    """Without VNNI, ONNX Runtime's sums saturate unless one side has 7 bits."""
    shift = (largest + 1) // 2 if dtype == np.int8 else 0
    return (random.integers(0, largest + 1, shape) - shift).astype(dtype)


def attention():
    masks = [None, some(3, 7), some(2, 1, 3, 7) > -1, some(2, 4, 3, 7), np.zeros((3, 7), bool)]
    for mask, heads, attrs in product(masks, [4, 2], grid(
            is_causal=[0, 1], scale=[None, 0.3], softcap=[None, 2.0])):
        if attrs.get("softcap") and mask is not None and mask.dtype == bool:
            continue  # Only the reference evaluator caps rightly, and it makes NaN of these.
        q, k, v = some(2, 4, 3, 8), some(2, heads, 3, 8), some(2, heads, 3, 6)
        past = [some(2, heads, 4, 8), some(2, heads, 4, 6)]
        yield Case("Attention", [q, k, v, mask, *past], attrs, [23], 3)
        yield Case("Attention",
                   [some(2, 3, 32), some(2, 7, heads * 8), some(2, 7, heads * 8), mask],
                   {**attrs, "q_num_heads": 4, "kv_num_heads": heads}, [24])
    for x, pairs, turn in product([some(2, 4, 3, 8), some(2, 3, 32)], [4, 2], [0, 1]):
        attrs = dict(interleaved=turn, num_heads=4, rotary_embedding_dim=2 * pairs)
        caches, places = [some(9, pairs), some(9, pairs)], random.integers(0, 9, (2, 3))
        yield Case("RotaryEmbedding", [x, *caches, places], attrs)
        yield Case("RotaryEmbedding", [x, some(2, 3, pairs), some(2, 3, pairs)], attrs)
        for given in (places, ints(2)):
            yield Case(MS + "RotaryEmbedding", [x, given, *caches], attrs)
    paddings = [None, one([2, 3], np.int32), one([[1, 1, 0], [0, 1, 1]], np.int32),
                one([3, 3, 1, 0], np.int32), (some(2, 3, 3) > -1).astype(np.int32)]
    for mask, attrs in product(paddings, grid(num_heads=[2], unidirectional=[0, 1])):
        x, bias = some(2, 3, 8), some(24)
        yield Case(MS + "Attention", [x, some(8, 24), bias, mask, None, some(1, 2, 3, 3)], attrs)
        yield Case(MS + "Attention", [x, some(8, 20), some(20), mask],
                   {**attrs, "qkv_hidden_sizes": [8, 8, 4], "scale": 0.2})
        yield Case(MS + "MultiHeadAttention", [x, some(2, 3, 8), some(2, 3, 8), bias, mask], attrs)
        yield Case(MS + "QAttention", [
            levels(2, 3, 8), levels(8, 24, dtype=np.int8, largest=127), bias, one(0.01), one(0.01),
            mask, one(120, np.uint8), one(0, np.int8)], attrs)
    yield Case(MS + "Attention", [x, some(8, 24), bias, None, some(2, 2, 2, 5, 4)], attrs, None, 2)
    yield Case(MS + "MultiHeadAttention", [x, x, x, None, None, None, some(2, 2, 5, 4),
                                           some(2, 2, 5, 4)], attrs, None, 3)
    for (new, old), attrs in product([(4, 0), (1, 5)], grid(
            do_rotary=[0, 1], local_window_size=[None, 3], num_heads=[4], kv_num_heads=[2])):
        rest = [some(2, 2, old, 16), some(2, 2, old, 16), one([old + new - 1] * 2, np.int32),
                one(old + new, np.int32), *[some(9, 8), some(9, 8)] * attrs["do_rotary"]]
        for given in ([some(2, new, 64), some(2, new, 32), some(2, new, 32)],
                      [some(2, new, 128), None, None]):
            yield Case(MS + "GroupQueryAttention", given + rest, attrs, None, 3)
    for attrs in grid(mode=["linear", "circular"]):
        yield Case("TensorScatter", [some(2, 2, 5, 3), some(2, 2, 2, 3), ints(3, 1)], attrs)


def fused():
    x, vector = some(2, 3, 8), some(8)
    for op in ("Gelu", "QuickGelu", "FastGelu"):
        yield Case(MS + op, [x])
    for op in ("BiasGelu", "FastGelu"):
        yield Case(MS + op, [x, vector])
    yield Case(MS + "SkipLayerNormalization", [x, some(2, 3, 8), vector, some(8), some(8)])
    yield Case(MS + "SkipSimplifiedLayerNormalization", [x, some(2, 3, 8), vector, some(8)])
    yield Case("SimplifiedLayerNormalization", [x, vector], {}, [17])
    yield Case("RMSNormalization", [x, some(3, 8)], {"axis": 1})
    ids, mask = one([[1, 4, 2], [0, 3, 3]], np.int32), one([[1, 1, 0], [1, 1, 1]], np.int32)
    yield Case(MS + "EmbedLayerNormalization",
               [ids, mask, some(5, 8), some(6, 8), some(2, 8), vector, some(8), mask], {}, None, 3)
    yield Case(MS + "QEmbedLayerNormalization", [
        ids, mask, levels(5, 8), levels(6, 8), levels(2, 8), levels(8), levels(8), mask,
        *[one(0.01)] * 5, *[one(100, np.uint8)] * 5], {}, None, 2)
    for attrs in grid(transA=[0, 1], transB=[0, 1], alpha=[None, 0.5]):
        yield Case(MS + "TransposeMatMul", [some(2, 3, 3), some(3, 3)], attrs)
        for more in grid(transBatchA=[0, 1], transBatchB=[0, 1]):
            yield Case(MS + "FusedMatMul", [some(3, 3, 3, 3), some(3, 3, 3, 3)], {**attrs, **more})
    yield Case(MS + "FusedMatMul", [some(3), some(2, 3)], {"transB": 1})
    for name, values in [("Relu", []), ("Tanh", []), ("LeakyRelu", [0.2]), ("Clip", [-1.0, 2.0]),
                         ("HardSigmoid", [0.3, 0.4])]:
        yield Case(MS + "FusedConv",
                   [some(1, 2, 5, 5), some(3, 2, 3, 3), some(3), some(1, 3, 3, 3)],
                   {"activation": name, **({"activation_params": values} if values else {})})
        yield Case(MS + "FusedGemm", [some(2, 3), some(4, 3), some(4)], {
            "activation": name, "transB": 1,
            **dict(zip(["activation_alpha", "activation_beta"], values))})
    for metric in ("euclidean", "sqeuclidean"):
        yield Case(MS + "CDist", [some(3, 4), some(5, 4)], {"metric": metric})


def quantized():
    scale = one(0.02)
    for x in (some(3, 40), some(5, low=1), np.zeros(4, np.float32)):
        yield Case("DynamicQuantizeLinear", [x], {}, None, 3)
    for left, right in product(BYTES, BYTES):
        a, b = levels(2, 7, 33, dtype=left), levels(33, 21, dtype=right, largest=127)
        zero, image = one(9, left), levels(1, 4, 6, 6, dtype=left)
        weights = levels(3, 4, 3, 3, dtype=right, largest=127)
        for b_zero in (one(0, right), levels(21, dtype=right, largest=15)):
            scales = some(*b_zero.shape, low=0.001, high=0.002)
            yield Case("MatMulInteger", [a, b, zero, b_zero])
            yield Case("QLinearMatMul", [a, scale, zero, b, scales, b_zero, scale, zero])
            yield Case(MS + "MatMulIntegerToFloat", [a, b, scale, scales, zero, b_zero, some(21)])
            yield Case(MS + "DynamicQuantizeMatMul", [some(3, 33), b, scales, b_zero, some(21)])
            for rest in ([], [scale, zero]):
                yield Case(MS + "QGemm", [a[0], scale, zero, b.T.copy(), scales, b_zero,
                                          some(21, dtype=np.int32), *rest], {"transB": 1})
        yield Case("MatMulInteger", [a, np.stack([b, b])])
        yield Case("ConvInteger", [image, weights, zero, one(3, right)], {"pads": [1] * 4})
        rest = [scale, zero, weights, one([.001, .002, .003]), np.zeros(3, right), scale, zero]
        yield Case("QLinearConv", [image, *rest, some(3, dtype=np.int32)], {"pads": [1] * 4})
        yield Case(MS + "QLinearConv", [image.transpose(0, 2, 3, 1).copy(), *rest],
                   {"channels_last": 1})
    for dtype in BYTES:
        x, y, out = ([levels(1, 2, 4, 4, dtype=dtype), one(step), one(7, dtype)]
                     for step in (0.0213, 0.0347, 0.0411))
        for op in ("Add", "Mul"):
            yield Case(MS + "QLinear" + op, x + y + out[1:])
        for op, attrs in [("Sigmoid", {}), ("LeakyRelu", {"alpha": 0.3}), ("GlobalAveragePool", {}),
                          ("AveragePool", {"kernel_shape": [2, 2], "channels_last": 1})]:
            yield Case(MS + "QLinear" + op, x + out[1:], attrs)
        yield Case(MS + "QLinearSoftmax", x + [one(1 / 256), one(np.iinfo(dtype).min, dtype)],
                   {"opset": 13})
        yield Case(MS + "QLinearConcat", out[1:] + x + y, {"axis": 1})
        yield Case(MS + "QLinearWhere", [some(4, dtype=bool)] + x + y + out[1:])
        yield Case(MS + "NhwcMaxPool", x[:1], {"kernel_shape": [2, 2]})
        yield Case(MS + "DequantizeLinear", x)
        yield Case(MS + "QuantizeLinear", [some(9), *x[1:]])
        blocks = [some(3, 3, low=0.01, high=0.1), levels(3, 3, dtype=dtype, largest=15)]
        yield Case("QuantizeLinear", [some(3, 5), *blocks], {"block_size": 2}, [21])
        yield Case("DequantizeLinear", [levels(3, 5, dtype=dtype), *blocks],
                   {"block_size": 2}, [21])
    for bits, has_zeros in product([4, 8], [False, True]):
        yield Case(MS + "MatMulNBits", [
            some(2, 40), levels(5, 3, 2 * bits), some(15) / 50,
            levels(5, 2 if bits == 4 else 3) if has_zeros else None],
            dict(K=40, N=5, bits=bits, block_size=16))
    widen = [helper.make_node("Cast", ["/out::0"], ["y"], to=TensorProto.FLOAT)]
    x = np.concatenate([some(200) * 10 ** some(200, low=-4, high=5), one([0, np.nan])])
    for attrs in grid(to=[17, 18, 19, 20], saturate=[0, 1]):
        yield Case("Cast", [x[np.abs(x) < 200] if not attrs["saturate"] else x],
                   attrs, [21], 1, widen)


def sampling():
    for (image, points), attrs in product(
            [(some(2, 2, 4, 5), some(2, 6, 3, 2)), (some(1, 2, 3, 4, 2), some(1, 2, 3, 4, 3))],
            grid(mode=["linear", "nearest", "cubic"], align_corners=[0, 1],
                 padding_mode=["zeros", "border", "reflection"])):
        yield Case("GridSample", [image, points], attrs, [20])
    yield Case("GridSample", [some(1, 1, 3, 3), some(1, 2, 2, 2)], {"mode": "bicubic"}, [16])
    for attrs in grid(align_corners=[0, 1]):
        yield Case("AffineGrid", [some(2, 2, 3), ints(2, 1, 3, 4)], attrs)
        yield Case("AffineGrid", [some(1, 3, 4), ints(1, 1, 2, 3, 4)], attrs)
    image, boxes = some(2, 3, 9, 8), one([[0, 0, 7, 8], [1.3, 2.2, 1.5, 6], [-3, 4, 12, 15]])
    for attrs in grid(mode=["avg", "max"], sampling_ratio=[0, 2], spatial_scale=[1.0, 0.5],
                      output_height=[2], output_width=[3]):
        yield Case("RoiAlign", [image, boxes, ints(1, 0, 1)], attrs, [16, 22])
    yield Case("MaxRoiPool", [image, np.hstack([one([[1], [0], [1]]), boxes])],
               {"pooled_shape": [2, 3], "spatial_scale": 0.8})
    for attrs, rest in product(grid(center_point_box=[0, 1]),
                               [[], [ints(3), one([0.3])], [ints(9), one([0.1]), one([0.5])]]):
        yield Case("NonMaxSuppression", [some(2, 20, 4, low=0), some(2, 3, 20), *rest], attrs)
    yield Case("DeformConv", [some(2, 4, 6, 5), some(6, 2, 3, 2), some(2, 24, 3, 5), some(6),
                              some(2, 12, 3, 5)],
               dict(group=2, offset_group=2, pads=[1, 1, 1, 1], strides=[2, 1], dilations=[1, 2]))
    yield Case("Col2Im", [some(2, 12, 12), ints(5, 4), ints(2, 3)],
               dict(pads=[1, 1, 1, 1], strides=[2, 1]))
    yield Case("MaxUnpool", [some(1, 1, 2, 2), ints(5, 7, 13, 10).reshape(1, 1, 2, 2)],
               dict(kernel_shape=[2, 2], strides=[2, 2]))
    yield Case("CenterCropPad", [some(7, 4, 3), ints(4, 7)], {"axes": [0, -2]})


def signals():
    for parts, length, attrs in product([1, 2], [None, one(6, np.int64), one(16, np.int64)], grid(
            inverse=[0, 1], onesided=[0, 1], axis=[1, -2])):
        if not attrs["onesided"] or parts == 1 + attrs["inverse"]:
            x = some(2, 9, 8, parts)
            yield Case("DFT", [x, length], attrs, [17])
            yield Case("DFT", [x, length, one(attrs["axis"], np.int64)],
                       {**attrs, "axis": None}, [20])
    for rest in ([some(16)], [None, one(10, np.int64)]):
        yield Case("STFT", [some(2, 50, 1), one(7, np.int64), *rest])
    for op, attrs in product(["Hann", "Hamming", "Blackman"], grid(periodic=[0, 1])):
        yield Case(op + "Window", [one(10, np.int64)], attrs)
    for sizes in [(8, 16, 8192), (40, 400, 16000)]:
        yield Case("MelWeightMatrix", [*(one(x, np.int64) for x in sizes), one(20), one(4000)])


def text():
    lines = words("a b  c", " The cat, él ", "", "x,,y")
    yield Case("StringConcat", [lines, words("!")])
    yield Case("RegexFullMatch", [lines], {"pattern": "[a-x ,]+"})
    for attrs in grid(delimiter=[None, ","], maxsplit=[None, 1]):
        yield Case("StringSplit", [lines], attrs, None, 2)
    for x, attrs in product([words("The", "cat", "A"), words("the")[None]], grid(
            case_change_action=["NONE", "LOWER", "UPPER"], is_case_sensitive=[0, 1],
            stopwords=[None, ["the", "a"]], locale=["C"])):
        yield Case("StringNormalizer", [x], attrs)
    for how, attrs in product(
            [{"tokenexp": r"\w+"}, {"separators": [" ", ",+"]}, {"separators": [""]}],
            grid(mark=[0, 1], mincharnum=[1, 2], pad_value=["#"])):
        yield Case(MS + "Tokenizer", [lines], {**how, **attrs})
    for attrs in grid(mode=["TF", "IDF", "TFIDF"], min_gram_length=[1, 2], max_gram_length=[2],
                      max_skip_count=[0, 2], weights=[None, floats(5)]):
        yield Case("TfIdfVectorizer", [random.integers(1, 5, (2, 12))], dict(
            attrs, pool_int64s=[1, 3, 1, 2, 3, 3, 4, 1], ngram_counts=[0, 2],
            ngram_indexes=[4, 0, 1, 3, 2]))


def others():
    x = some(2, 3, 4, 4)
    yield Case("Det", [x])
    yield Case("Swish", [x], {"alpha": 0.5})
    yield Case("BitCast", [x], {"to": TensorProto.INT32})
    yield Case("CumProd", [x, one(1, np.int64)], {"reverse": 1})
    yield Case("GlobalLpPool", [x], {"p": 3}, [9])
    yield Case("MeanVarianceNormalization", [x])
    yield Case("BatchNormalization", [x, *(some(3, low=0.5) for _ in range(4))],
               {"training_mode": 1}, [15], 3)
    for values, attrs in product([random.integers(0, 2, (6, 2)), words("b", "a", "b")[:, None]],
                                 grid(axis=[None, 0, -1], sorted=[0, 1])):
        yield Case("Unique", [values], attrs, None, 4)
    for op, weights, attrs in product(
            ["NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"], [None, some(3, low=0.1)],
            grid(reduction=["none", "sum", "mean"], ignore_index=[None, 1])):
        yield Case(op, [x, random.integers(0, 3, (2, 4, 4)), weights], attrs)
    yield Case("SequenceConstruct", [x, x])
    yield Case("SplitToSequence", [x, one(2, np.int64)], {"axis": -1})
    yield Case("SplitToSequence", [x], {"axis": 1, "keepdims": 0})
    yield Case("Optional", [x], {}, None, 1,
               [helper.make_node("OptionalGetElement", ["/out::0"], ["y"])])
    yield Case("OptionalHasElement", [x], {}, [18])
    infos = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in "abcd"]
    body = helper.make_graph([helper.make_node("Add", ["a", "b"], ["c"]),
                              helper.make_node("Neg", ["c"], ["d"])], "body", infos[:2], infos[2:])
    for attrs in grid(scan_input_axes=[[0], [-1]], scan_input_directions=[[0], [1]],
                      scan_output_axes=[[0], [1]], scan_output_directions=[[0], [1]]):
        yield Case("Scan", [some(3), some(3, 3)],
                   dict(attrs, body=body, num_scan_inputs=1), [16], 2)
    yield Case("LSTM", [some(3, 2, 4), some(2, 12, 4), some(2, 12, 3)], dict(
        hidden_size=3, direction="bidirectional", activation_alpha=[0.3, 0.1, 0.7, 0.5, 0.9],
        activation_beta=[0.4, 0.2, 1.5],
        activations=["HardSigmoid", "Tanh", "LeakyRelu", "Affine", "Elu", "ScaledTanh"]), [14])


def encoders():
    x, whole, names = some(3, 4), ints(1, 7, 2), words("b", "z", "a")
    yield Case(ML + "ArrayFeatureExtractor", [x, ints(3, 0)])
    yield Case(ML + "ArrayFeatureExtractor", [names, ints(2, 0)[:, None]])
    yield Case(ML + "Binarizer", [x], {"threshold": 0.5})
    yield Case(ML + "FeatureVectorizer", [x, some(3, 2)], {"inputdimensions": [3, 3]})
    yield Case(ML + "Imputer", [np.where(x > 0, x, np.nan)],
               dict(imputed_value_floats=floats(4), replaced_value_float=np.nan))
    yield Case(ML + "Imputer", [whole], dict(imputed_value_int64s=[5], replaced_value_int64=7))
    yield Case(ML + "Scaler", [x], dict(offset=floats(4), scale=floats(4)))
    yield Case(ML + "ZipMap", [x], dict(classlabels_int64s=[2, 3, 5, 7]))
    for norm in ("MAX", "L1", "L2"):
        yield Case(ML + "Normalizer", [np.vstack([x, 0 * x])], {"norm": norm})
    for given in (whole, names):
        yield Case(ML + "CategoryMapper", [given],
                   dict(cats_int64s=[2, 1], cats_strings=["a", "b"]))
        yield Case(ML + "LabelEncoder", [given], dict(classes_strings=["a", "b", "c"]))
    for (given, keys), values in product(
            [(whole, {"keys_int64s": [2, 1]}), (names, {"keys_strings": ["a", "b"]}),
             (one([np.nan, 2, 3]), {"keys_floats": [2.0, np.nan]})],
            [{"values_strings": ["x", "y"]}, {"values_floats": [1.5, 2.5], "default_float": 9.0}]):
        yield Case(ML + "LabelEncoder", [given], {**keys, **values}, [4])
    yield Case(ML + "OneHotEncoder", [whole], dict(cats_int64s=[2, 1]))
    yield Case(ML + "OneHotEncoder", [names[:, None]], dict(cats_strings=["a", "b"]))


def forest(prefix, targets, low):
    """Three full trees of seven nodes, with every mode, and thresholds that the rows meet."""
    trees, ids = (column.ravel() for column in np.mgrid[:3, :7])
    modes = random.choice(["LEQ", "LT", "GTE", "GT", "EQ", "NEQ"], 21)
    leaves = [(tree, node, target) for tree, node in zip(trees, ids) if node > 2
              for target in targets]
    return {"nodes_treeids": trees, "nodes_nodeids": ids,
            "nodes_modes": ["LEAF" if i > 2 else "BRANCH_" + m for i, m in zip(ids, modes)],
            "nodes_featureids": random.integers(0, 4, 21),
            "nodes_values": random.integers(0, 3, 21).astype(float),
            "nodes_truenodeids": (2 * ids + 1) * (ids < 3),
            "nodes_falsenodeids": (2 * ids + 2) * (ids < 3),
            "nodes_missing_value_tracks_true": random.integers(0, 2, 21),
            **dict(zip([f"{prefix}_treeids", f"{prefix}_nodeids", f"{prefix}_ids"], zip(*leaves))),
            f"{prefix}_weights": floats(len(leaves), low=low, high=0.3)}


def predictors():
    x, rows = some(5, 4), random.choice(one([0, 1, 2, np.nan, np.inf, -np.inf]), (150, 4))
    for how in ("NONE", "LOGISTIC", "SOFTMAX", "SOFTMAX_ZERO"):
        linear = dict(coefficients=floats(12), intercepts=floats(3), post_transform=how)
        yield Case(ML + "LinearRegressor", [x], dict(linear, targets=3))
        yield Case(ML + "LinearClassifier", [x], dict(linear, classlabels_strings=list("abc")),
                   None, 2)
        yield Case(ML + "TreeEnsembleClassifier", [rows], dict(
            forest("class", [0, 1, 2], -1), classlabels_int64s=[4, 5, 6], base_values=floats(3),
            post_transform=how), None, 2)
        for aggregate in ("SUM", "AVERAGE", "MIN", "MAX"):
            yield Case(ML + "TreeEnsembleRegressor", [rows], dict(
                forest("target", [0, 1], -1), n_targets=2, post_transform=how,
                aggregate_function=aggregate, base_values=floats(2)))
    yield Case(ML + "TreeEnsembleRegressor", [rows],
               dict(forest("target", [0], 0.01), n_targets=1, post_transform="PROBIT"))
    yield Case(ML + "TreeEnsembleClassifier", [rows], dict(
        forest("class", [0], -0.3), classlabels_int64s=[0, 1], post_transform="LOGISTIC"), None, 2)
    tensors = {"nodes_modes": one([6, 1], np.uint8), "nodes_splits": one([0, 2]),
               "membership_values": one([0, 2, np.nan]), "leaf_weights": one([1, 2, 4])}
    yield Case(ML + "TreeEnsemble", [rows], dict(
        {name: numpy_helper.from_array(value) for name, value in tensors.items()}, n_targets=2,
        tree_roots=[0], nodes_featureids=[0, 3], nodes_truenodeids=[1, 1], nodes_trueleafs=[0, 1],
        nodes_falsenodeids=[0, 2], nodes_falseleafs=[1, 1], leaf_targetids=[0, 1, 0]), [5])
    for kind, counts in product(["LINEAR", "POLY", "RBF", "SIGMOID"], [[2, 3], [2, 1, 2]]):
        pairs = len(counts) * (len(counts) - 1) // 2
        machine = dict(kernel_type=kind, kernel_params=[0.3, 0.5, 2.0], support_vectors=floats(20))
        yield Case(ML + "SVMRegressor", [x], dict(machine, coefficients=floats(5), rho=[0.2],
                                                  n_supports=5, one_class=len(counts) - 2))
        for more in ({}, dict(prob_a=floats(pairs, high=-1), prob_b=floats(pairs))):
            yield Case(ML + "SVMClassifier", [x], dict(
                machine, **more, coefficients=floats(5 * (len(counts) - 1)), rho=floats(pairs),
                vectors_per_class=counts, classlabels_ints=range(len(counts))), None, 2)


def all_cases():
    for family in (attention, fused, quantized, sampling, signals, text, others, encoders,
                   predictors):
        yield from family()

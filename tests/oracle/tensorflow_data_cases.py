"""Cases of text, records, ragged and sparse tensors, and the maths that goes with them."""

import gzip
import zlib

import numpy as np
import tensorflow as tf

from tensorflow_media_cases import uniform

raw = tf.raw_ops


def text():
    def csv(x, **options):
        return tf.io.decode_csv(x, [[1.5], [7], ["none"], tf.zeros([0], tf.int64)], **options)
    yield "csv", csv, [[["1,2,a,3", ',,,-4'], [' 1e3 ,"5","a ""b"", c",0', '\n-inf,1,"",9']]]
    yield "csv_options", lambda x: csv(x, field_delim=";", use_quote_delim=False, na_value="?",
                                       select_cols=[0, 2, 3, 5]), [['?;x;3;"q;;6;extra']]
    for k, line in enumerate(["1,2,a", "1,2,a,", "x,2,a,3", '1,2,"a,3', '1,2,a"b,3', "1,2,a,3\n",
                              "1,2.5,a,3", "1,2,a,3,", ""]):
        yield f"bad_csv_{k}", csv, [line]
    yield "padded_raw", lambda x: [tf.io.decode_raw(x, tf.uint16, order, 4)
                                   for order in (True, False)], [[b"", b"abc", b"abcdefg"]]
    for name, value in {"float": uniform(2, 3), "string": np.array([b"a", b""], object),
                        "empty": np.zeros((0, 2), np.int64)}.items():
        yield f"tensor_{name}", lambda x: [
            tf.io.serialize_tensor(x), tf.io.parse_tensor(tf.io.serialize_tensor(x), x.dtype)], [
                value]
    yield "bad_tensor", lambda x: tf.io.parse_tensor(tf.io.serialize_tensor(x), tf.int32), [1.0]
    for kind, pack in {"GZIP": gzip.compress, "ZLIB": zlib.compress, "": bytes}.items():
        yield f"compressed_{kind}", lambda x: tf.io.decode_compressed(x, kind), [
            [pack(b"abc" * 50000), pack(b"")]]
    yield "script", tf.strings.unicode_script, [np.int32([97, 1041, 33464, 32, -1, 0x200000])]
    yield "transcode", lambda x: [
        tf.strings.unicode_transcode(x, "UTF-8", "UTF-16-BE"),
        tf.strings.unicode_transcode(x, "ISO-8859-1", "UTF-8"),
        tf.strings.unicode_transcode(x, "UTF-8", "UTF-32-BE", "ignore"),
        tf.strings.unicode_transcode(x, "UTF-8", "UTF-8", "replace", 63, True)], [
            ["héllo 😀".encode(), b"a\xffb\x01", b""]]
    yield "segment_join", lambda x, ids: tf.strings.unsorted_segment_join(x, ids, 3, "-"), [
        [["a", ""], ["c", ""], ["e", "f"]], np.int32([2, 0, 2])]


def feature(values):
    if values and isinstance(values[0], bytes):
        return {"bytes_list": {"value": values}}
    return {"float_list" if values and isinstance(values[0], float) else "int64_list":
            {"value": values}}


def sequence(context, **lists):
    return tf.train.SequenceExample(
        context={"feature": {key: feature(values) for key, values in context.items()}},
        feature_lists={"feature_list": {key: {"feature": [feature(step) for step in steps]}
                                        for key, steps in lists.items()}}).SerializeToString()


def sequences():
    records = [sequence({"id": [1], "tags": [b"a", b"b"], "notes": [b"c"]}, xy=[[1., 2.], [3., 4.]],
                        items=[[1], [], [2, 3, 4]], runs=[[], [5, 6]], words=[[b"u"], [b"v"]]),
               sequence({"id": [2], "age": [30.]}, xy=[[5., 6.]])]
    context = {"id": tf.io.FixedLenFeature([], tf.int64), "tags": tf.io.VarLenFeature(tf.string),
               "age": tf.io.FixedLenFeature([1], tf.float32, [-1.]),
               "ragged": tf.io.RaggedFeature(tf.string, "notes")}
    lists = {"xy": tf.io.FixedLenSequenceFeature([2], tf.float32),
             "words": tf.io.FixedLenSequenceFeature([], tf.string, allow_missing=True),
             "items": tf.io.VarLenFeature(tf.int64),
             "ragged": tf.io.RaggedFeature(tf.int64, "runs", row_splits_dtype=tf.int64)}

    def batch(x):
        return tf.io.parse_sequence_example(x, context, lists)
    yield "batch", batch, [records]
    for k, record in enumerate(records):
        yield f"single_{k}", lambda x: tf.io.parse_single_sequence_example(x, context, lists), [
            record]
    yield "bad_missing", batch, [[sequence({"id": [1]})]]
    yield "bad_width", batch, [[sequence({"id": [1]}, xy=[[1.]])]]
    yield "bad_dtype", batch, [[sequence({"id": [1]}, xy=[[1, 2]])]]
    keys = {"context_sparse_keys": ["tags"], "context_dense_keys": ["id"],
            "feature_list_sparse_keys": ["items"], "feature_list_dense_keys": ["xy", "words"]}
    old = {**keys, "feature_list_dense_missing_assumed_empty": ["words"],
           "context_dense_defaults": [np.zeros(0, np.int64)], "context_sparse_types": [tf.string],
           "context_dense_shapes": [[]], "feature_list_sparse_types": [tf.int64],
           "feature_list_dense_types": [tf.float32, tf.string],
           "feature_list_dense_shapes": [[2], []]}
    counts = {"N" + name.removesuffix("_keys"): len(names) for name, names in keys.items()}
    yield "old_batch", lambda x: list(raw.ParseSequenceExample(
        serialized=x, debug_name=tf.zeros([0], tf.string), **old, **counts)), [records]
    yield "old_single", lambda x: list(raw.ParseSingleSequenceExample(
        serialized=x, debug_name="", **old)), [records[0]]
    rows = tf.io.RaggedFeature(tf.int64, "v", [tf.io.RaggedFeature.RowLengths("n")])
    yield "partitioned", lambda x: tf.io.parse_example(x, {
        "rows": rows, "sparse": tf.io.SparseFeature("i", "w", tf.float32, 9)}), [
            [sequence({"v": [3, 1, 2], "n": [2, 1], "i": [4, 1], "w": [1., 2.]}), sequence({})]]


def ragged():
    lines = ["red oak tree", "", "elm"]

    def mapped(x):
        words = tf.strings.split(x)
        letters = tf.strings.bytes_split(words)
        return [tf.map_fn(lambda row: row[::-1], words), tf.map_fn(lambda row: row[1:], letters),
                tf.map_fn(tf.size, words, fn_output_signature=tf.int32),
                tf.map_fn(tf.range, tf.strings.length(x),
                          fn_output_signature=tf.RaggedTensorSpec([None], tf.int32, 0)),
                tf.strings.format("{}", [letters]), tf.strings.reduce_join(words, 1)]
    yield "map", mapped, [lines]
    yield "grid_of_variants", lambda x: tf.RaggedTensor._from_variant(
        tf.reshape(tf.strings.split(x)._to_variant(True), [2, 2]), tf.string, 2), [lines + ["a b"]]

    def crossed(x, numbers):
        columns = [tf.strings.split(x), numbers, tf.strings.bytes_split(x).to_sparse(),
                   tf.ragged.range(numbers[:, 0])]
        return [tf.ragged.cross(columns), tf.ragged.cross_hashed(columns, 1000),
                tf.ragged.cross_hashed(columns[:2], hash_key=5)]
    yield "cross", crossed, [lines, np.int64([[1, 2], [3, 4], [2, 6]])]
    yield "fill_empty_rows", lambda ids, x: list(raw.RaggedFillEmptyRows(
        value_rowids=ids, values=x, nrows=5, default_value=-1.)), [np.int64([1, 1, 3]), uniform(3)]
    yield "embedding", lambda ids, table: tf.nn.safe_embedding_lookup_sparse(
        table, tf.ragged.range(ids)), [np.int64([2, 0, 3]), uniform(4, 2)]


def sparse():
    a, b = (np.where(uniform(3, 4, 5) < 0.3, uniform(3, 4, 5, low=-1), 0) for _ in range(2))

    def case(name, function):
        return name, lambda x, y: function(tf.sparse.from_dense(x), tf.sparse.from_dense(y), y), [
            a, b]
    yield case("concat", lambda x, y, _: [tf.sparse.concat(axis, [x, y, x]) for axis in (0, -1)])
    yield case("split", lambda x, y, _: tf.sparse.split(x, num_split=3, axis=2))
    yield case("add", lambda x, y, dense: [tf.sparse.add(x, y), tf.sparse.add(x, y, 0.4),
                                           tf.sparse.add(x, dense)])
    yield case("extremes", lambda x, y, _: [tf.sparse.maximum(x, y), tf.sparse.minimum(x, y)])
    yield case("scale", lambda x, y, dense: [x * dense[:, :1], x / (dense[0, 0] + 2), x * 3.])
    yield case("reduce", lambda x, y, _: [
        reduce(x, axis, keep, is_sparse) for reduce in (tf.sparse.reduce_sum, tf.sparse.reduce_max)
        for axis, keep, is_sparse in [(None, False, False), ([0, -1], True, False),
                                      (1, False, False), (1, False, True), (2, True, True)]])
    yield case("softmax", lambda x, y, _: tf.sparse.softmax(x))
    yield case("others", lambda x, y, _: [tf.sparse.transpose(x), tf.sparse.expand_dims(x),
                                          tf.sparse.retain(x, x.values > 0)])

    def sets(x, y):
        held = tf.sparse.from_dense(y)
        return [tf.sets.size(held), tf.sets.intersection(x, y), tf.sets.union(x, held),
                tf.sets.difference(tf.sparse.from_dense(x), held), tf.sets.difference(x, y, False)]
    x, y = np.random.randint(-1, 3, (2, 2, 3, 4))
    yield "counts", lambda ids, weights: [
        tf.sparse.bincount(ids[0], axis=-1), tf.sparse.bincount(ids, weights, -1, maxlength=2),
        tf.sparse.bincount(tf.sparse.from_dense(ids), axis=-1, minlength=9, binary_output=True),
        tf.sparse.bincount(tf.ragged.range(ids[0]), axis=-1)], [x[0] + 1, uniform(3, 4)]
    yield "sets", sets, [x, y]
    yield "string_sets", sets, [np.array(["b", "", "ab", "a"])[z] for z in (x, y)]


def maths():
    def fourier(x):
        z = tf.complex(x, x[::-1])
        return [tf.signal.fft2d(z), tf.signal.ifft2d(z), tf.signal.fft3d(z), tf.signal.ifft3d(z),
                tf.signal.rfft2d(x), tf.signal.rfft2d(x, [3, 8]), tf.signal.rfft3d(x),
                tf.signal.irfft2d(tf.signal.rfft2d(x), [4, 7]),
                tf.signal.irfft3d(tf.signal.rfft3d(x, [2, 4, 6]))]
    yield "fourier", fourier, [uniform(2, 3, 4, 7)]

    def solve(a, b):
        return [tf.linalg.inv(a), tf.linalg.inv(a, True), tf.linalg.det(a), tf.linalg.slogdet(a),
                tf.linalg.solve(a, b), tf.linalg.solve(a, b, True),
                tf.linalg.cholesky(tf.matmul(a, a, True) + tf.eye(4, dtype=a.dtype)),
                [tf.linalg.triangular_solve(a[:1], b, lower, adjoint)
                 for lower in (True, False) for adjoint in (True, False)]]
    for dtype in np.float32, np.float64:
        yield f"solve_{dtype.__name__}", solve, [uniform(3, 4, 4, low=-1).astype(dtype),
                                                 uniform(3, 4, 2).astype(dtype)], 1e-3
    yield "singular", lambda a: [tf.linalg.det(a), tf.linalg.slogdet(a)], [np.ones((2, 2), "f")]
    yield "bad_singular", tf.linalg.inv, [np.ones((2, 2), np.float32)]
    yield "histogram", lambda x: tf.histogram_fixed_width(x, [0., 0.8], 5), [uniform(9, 9, low=-1)]
    yield "unravel", tf.unravel_index, [np.int32([22, 41, 0]), np.int32([7, 6])]
    yield "ctc", lambda x, n: [tf.nn.ctc_greedy_decoder(x, n),
                               tf.nn.ctc_greedy_decoder(x, n, False, 0)], [
                                   uniform(9, 3, 3), np.int32([9, 0, 5])]

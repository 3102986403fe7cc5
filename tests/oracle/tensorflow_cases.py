"""Exports the cases of check_tensorflow.py, with the results that TensorFlow gives.

A group is a generator of (name, function, inputs). The function may also be a Keras layer. A case
whose name starts with "bad_" is one that TensorFlow must refuse.
"""

import base64
import json
import shutil

import keras
import numpy as np
import tensorflow as tf

import tensorflow_data_cases as data
import tensorflow_keras_cases as layers
import tensorflow_media_cases as media

GROUPS = {group.__name__: group for group in [
    media.jpeg, media.png, media.gif_and_bmp, media.colors, media.warps, media.audio, data.text,
    data.sequences, data.ragged, data.sparse, data.maths, layers.preprocessing,
    layers.augmentation, layers.serving]}


# A .npy file drops the zero bytes that end a string, so strings go in and out as base64.
def to_feed(value):
    if np.asarray(value).dtype.kind not in "SUO":
        return np.asarray(value)
    strings = np.array(value, object)
    raw = [text.encode() if isinstance(text, str) else text for text in strings.flat]
    return np.array([base64.urlsafe_b64encode(text) for text in raw], "S").reshape(strings.shape)


def wrapped(function):
    def call(*feeds):
        results = function(*[tf.io.decode_base64(x) if x.dtype == tf.string else x for x in feeds])
        flat = tf.nest.flatten(results, expand_composites=True)
        return {f"y{k:03}": tf.io.encode_base64(y) if y.dtype == tf.string else y
                for k, y in enumerate(flat)}
    return call


def write_model(folder, function, feeds):
    """Returns the function as TensorFlow runs it, and the names that graphtap needs."""
    specs = [tf.TensorSpec(x.shape, x.dtype, f"x{k}") for k, x in enumerate(feeds)]
    traced = tf.function(wrapped(function), autograph=False).get_concrete_function(*specs)
    if traced.captured_inputs:
        archive = keras.export.ExportArchive()
        archive.track(function)
        keys = sorted(traced.structured_outputs)
        traced = archive.add_endpoint("serve", wrapped(function), specs)
        archive.write_out(str(folder / "model"), verbose=False)
        return traced, {"model": "model", "feeds": [x.name for x in specs], "fetches": keys}
    (folder / "graph.pb").write_bytes(traced.graph.as_graph_def().SerializeToString())
    return traced, {"model": "graph.pb", "feeds": [x.name for x in traced.inputs],
                    "fetches": [y.name for y in traced.outputs]}


def write_case(folder, function, inputs, tolerance=1e-4):
    folder.mkdir(parents=True)
    feeds = [to_feed(value) for value in inputs]
    for k, feed in enumerate(feeds):
        np.save(folder / f"in{k}.npy", feed)
    tensors = [tf.constant(feed) for feed in feeds]
    traced, case = write_model(folder, function, tensors)
    try:
        for k, result in enumerate(tf.nest.flatten(traced(*tensors))):
            np.save(folder / f"out{k}.npy",
                    np.array(result.numpy(), "S" if result.dtype == tf.string else None))
    except tf.errors.OpError as error:
        case["error"] = error.message.strip()[-200:]
    if ("error" in case) != folder.name.startswith("bad_"):
        raise ValueError(case.get("error", "TensorFlow accepts it"))
    (folder / "case.json").write_text(json.dumps({**case, "tolerance": tolerance}))


def export(directory, groups):
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
    failures = []
    for group in groups or GROUPS:
        shutil.rmtree(directory / group, ignore_errors=True)
        keras.utils.set_random_seed(1)
        for name, *case in GROUPS[group]():
            try:
                write_case(directory / group / name, *case)
            except Exception as error:
                failures.append(f"{group}/{name}: {str(error)[-300:]}")
    if failures:
        raise SystemExit("These cases could not be exported:\n" + "\n".join(failures))

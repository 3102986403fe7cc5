"""Cases of Keras's preprocessing layers, and of the signatures that serving tutorials write."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from tensorflow_data_cases import sequence
from tensorflow_media_cases import picture, saved, uniform


class Holder(keras.Layer):
    """Calls a function on a layer, and holds the layer so that its state is saved."""

    def __init__(self, layer, function):
        super().__init__()
        self.layer, self.function, self.built = layer, function, True

    def __call__(self, *inputs):
        return self.function(self.layer, *inputs)


def adapted(layer, values):
    layer.adapt(values)
    return layer


def preprocessing():
    lines = ["The cat, the hat!", "a cat", "", "Héllo wörld"]
    for mode in "int", "count", "tf_idf":
        layer = layers.TextVectorization(output_mode=mode, ngrams=2)
        yield f"text_{mode}", adapted(layer, lines[:2]), [lines]
    layer = layers.TextVectorization(split="character", ragged=True)
    yield "text_ragged", adapted(layer, lines), [lines]
    ids = np.int64([[1, 5], [3, 3], [0, 9]])
    for mode, sparse in ("int", False), ("one_hot", False), ("multi_hot", True), ("count", False):
        options = {"output_mode": mode, "sparse": sparse}
        yield f"lookups_{mode}", Holder([
            layers.StringLookup(vocabulary=["1", "3"], num_oov_indices=2, **options),
            layers.IntegerLookup(vocabulary=[3, 9], **options), layers.Hashing(7, **options),
            layers.Discretization([0.5, 4], **options)], lambda each, x: [
                each[0](tf.as_string(x)), each[1](x), each[2](x), each[3](tf.cast(x, "float32"))
            ]), [ids]
    yield "category", layers.CategoryEncoding(10, "count"), [ids]
    yield "crossing", lambda x: layers.HashedCrossing(9, "one_hot")((x[:, 0], x[:, 1])), [ids]
    yield "normalization", adapted(layers.Normalization(), uniform(9, 2)), [uniform(3, 2)]
    yield "mel", layers.MelSpectrogram(64, 16, num_mel_bins=8), [uniform(2, 300)], 1e-3
    images = uniform(2, 16, 12, 3, high=255)
    for layer in [layers.Resizing(9, 9, pad_to_aspect_ratio=True), layers.CenterCrop(20, 8),
                  layers.Resizing(9, 9, "lanczos3", True), layers.Rescaling(0.5, -1),
                  layers.AutoContrast(), layers.Equalization()]:
        yield layer.name, layer, [images], 1e-3


def augmentation():
    images = uniform(2, 16, 12, 3, high=255)
    for layer in [layers.RandomRotation(0.3), layers.RandomZoom(0.3, fill_mode="wrap"),
                  layers.RandomTranslation(0.2, 0.2), layers.RandomShear(0.2, 0.2),
                  layers.RandomFlip(), layers.RandomCrop(8, 8), layers.RandomGrayscale(),
                  layers.RandomColorJitter((0, 255), 0.2, 0.2, 0.6, 0.2), layers.RandomErasing(),
                  layers.RandomSharpness(0.5), layers.RandomPerspective(), layers.Solarization(0.2),
                  layers.RandomGaussianBlur(), layers.RandomPosterization(3),
                  layers.RandomElasticTransform()]:
        yield layer.name, Holder(layer, lambda it, x: it(x, training=True)), [images], 1e-2


def serving():
    def classify(model, files):
        def load(file):
            image = tf.io.decode_image(file, 3, tf.float32, expand_animations=False)
            return tf.image.resize(image, [16, 16])
        scores, classes = tf.math.top_k(model(tf.map_fn(load, files, tf.float32)), 2)
        return scores, tf.gather(["cat", "dog", "owl"], classes)
    model = keras.Sequential([keras.Input((16, 16, 3)), layers.RandomRotation(0.1),
                              layers.Conv2D(4, 3), layers.GlobalMaxPool2D(), layers.Dense(3)])
    yield "image_bytes", Holder(model, classify), [
        [saved(picture(), kind) for kind in ("JPEG", "PNG", "GIF", "BMP")]]

    kinds = {"age": "float_discretized", "job": "string_categorical", "zip": "integer_hashed"}
    space = keras.utils.FeatureSpace(kinds, crosses=[("age", "job")], num_discretization_bins=3)
    table = {"age": uniform(4), "job": ["a", "b", "a", "c"], "zip": np.int64([1, 2, 3, 4])}
    space.adapt(tf.data.Dataset.from_tensor_slices(table))
    yield "feature_space", Holder(space, lambda it, *x: it(dict(zip(table, x)))), table.values()

    def columns(x):
        column = tf.feature_column
        tags = column.categorical_column_with_hash_bucket("tags", 7)
        age = column.bucketized_column(column.numeric_column("age"), [18, 40])
        every = [column.indicator_column(it) for it in (
            tags, column.weighted_categorical_column(tags, "weights"),
            column.crossed_column(["tags", age], 9))]
        parsed = tf.io.parse_example(x, column.make_parse_example_spec(every))
        cache = tf.__internal__.feature_column.FeatureTransformationCache(parsed)
        return [it.get_dense_tensor(cache, None) for it in every]
    yield "feature_columns", columns, [[
        sequence({"tags": [b"a", b"b"], "weights": [0.5, 2.], "age": [30.]}),
        sequence({"age": [50.]})]]

"""A model with two layers and four features, and traffic for it."""

import random

from harness import constant
from service import node, placeholder, saved_model, signature


def layered_model(gain=1.0, last="Tanh"):
    graph = (placeholder("x", dims=[-1, 4]) + node("first", "Neg", "x")
             + constant("gain", "DT_FLOAT", f"float_val: {gain}")
             + node("second", "Mul", "first", "gain") + node("y", last, "second"))
    return saved_model(graph, signature("serving_default", {"x": ("x", "DT_FLOAT", [-1, 4])},
                                        {"y": ("y", "DT_FLOAT", [-1, 4])}))


def rows(count, seed, shift=0):
    """Normal numbers, with the third feature moved by `shift`."""
    draw = random.Random(seed).gauss
    return [[draw(shift * (column == 2), 1) for column in range(4)] for _ in range(count)]

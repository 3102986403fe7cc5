"""Exports small transformers and a CNN, and what ONNX Runtime's optimizer and quantizer make of
them, each as OUT/NAME/model.onnx beside its inputs.

`export_optimized.py OUT --large` instead exports the quantized BERTs that the benchmarks time."""

import shutil
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import torch
import transformers
from onnxruntime import quantization
from onnxruntime.transformers.optimizer import optimize_model
from torch import nn

OUT = Path(sys.argv[1])
TOKENS = {"ids": torch.arange(128)[None] * 7 % 500, "mask": (torch.arange(128) < 100).long()[None]}


class Encoder(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.model = transformers.AutoModel.from_config(config, attn_implementation="eager")

    def forward(self, ids, mask):
        return self.model(input_ids=ids, attention_mask=mask).last_hidden_state


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(8, 16, bidirectional=True)

    def forward(self, x):
        return self.lstm(x)[0]


class Residual(nn.Sequential):
    def forward(self, x):
        return x + super().forward(x)


class Samples(quantization.CalibrationDataReader):
    def __init__(self, inputs):
        self.left = [{name: value.numpy() for name, value in inputs.items()}]

    def get_next(self):
        return self.left.pop() if self.left else None


def bert(width, layers):
    return Encoder(transformers.BertConfig(
        vocab_size=8000, hidden_size=width, num_hidden_layers=layers,
        num_attention_heads=max(width // 64, 2), intermediate_size=4 * width))


def place(name, inputs):
    (OUT / name).mkdir(parents=True, exist_ok=True)
    for key, value in inputs.items():
        np.save(OUT / name / f"{key}.npy", value.numpy())
    return str(OUT / name / "model.onnx")


def export(name, model, inputs):
    path = place(name, inputs)
    torch.onnx.export(model.eval(), tuple(inputs.values()), path, input_names=list(inputs),
                      output_names=["y"], dynamic_axes={key: {0: "batch"} for key in inputs},
                      opset_version=17, dynamo=False)
    return path


def optimize(source, target):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = target
    onnxruntime.InferenceSession(source, options)


def export_large():
    for name, model in [("bert_4x256", bert(256, 4)), ("bert_12x768", bert(768, 12))]:
        quantization.quantize_dynamic(export(name, model, TOKENS), place(f"{name}_int8", TOKENS))
        shutil.rmtree(OUT / name)


def export_small():
    cnn = nn.Sequential(nn.Conv2d(3, 8, 3), nn.ReLU6(), nn.MaxPool2d(2),
                        Residual(nn.Conv2d(8, 8, 3, padding=1), nn.SiLU()), nn.AvgPool2d(2),
                        nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 4), nn.Softmax(1))
    gpt2 = Encoder(transformers.GPT2Config(vocab_size=500, n_embd=32, n_layer=2, n_head=2,
                                           use_cache=False))
    for name, model, inputs in [("bert", bert(32, 2), TOKENS), ("gpt2", gpt2, TOKENS),
                                ("cnn", cnn, {"x": torch.randn(2, 3, 18, 18)}),
                                ("lstm", Recurrent(), {"x": torch.randn(5, 1, 8)})]:
        plain = export(name, model, inputs)
        optimize(plain, place(f"{name}_extended", inputs))
        if inputs is TOKENS:
            plain = place(f"{name}_fused", inputs)
            optimize_model(str(OUT / name / "model.onnx"), name, 2, 32).save_model_to_file(plain)
        # Without VNNI, ONNX Runtime's sums saturate unless the weights have 7 bits.
        dynamic = place(f"{name}_dynamic_int8", inputs)
        quantization.quantize_dynamic(plain, dynamic, reduce_range=True, per_channel=True,
                                      extra_options={"DefaultTensorType": 1})
        optimize(dynamic, place(f"{name}_dynamic_int8_extended", inputs))
        for form in quantization.QuantFormat if name == "cnn" else []:
            quantization.quantize_static(plain, place(f"cnn_{form.name}_int8", inputs),
                                         Samples(inputs), form, reduce_range=True)


if __name__ == "__main__":
    torch.manual_seed(1)
    export_large() if "--large" in sys.argv else export_small()

"""Exports PyTorch models of kinds that graphtap's kernels were not written for, as cases to time.

usage: export_varied.py MAKE_ONNX_MODELS OUT [NAME...]

MAKE_ONNX_MODELS is the conformance suite's script for the first eight, which also writes these.
"""

import runpy
import sys

import torch
import transformers
from torch import nn
from torchvision import models

suite = runpy.run_path(sys.argv.pop(1))
images, tokens, text_model = (suite[name] for name in ("images", "tokens", "text_model"))


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.head = nn.Embedding(5_000, 128), nn.Linear(256, 40)
        self.recurrent = nn.GRU(128, 256, 2, batch_first=True)

    def forward(self, ids):
        return self.head(self.recurrent(self.words(ids))[0]).log_softmax(-1)


def upscaler():
    def block(inputs, outputs):
        return [nn.ReflectionPad2d(1), nn.Conv2d(inputs, outputs, 3),
                nn.InstanceNorm2d(outputs, affine=True), nn.PReLU(outputs)]

    return nn.Sequential(*block(3, 48), *block(48, 48), *block(48, 48),
                         nn.Conv2d(48, 64, 3, padding=1), nn.PixelShuffle(2),
                         nn.Conv2d(16, 3, 3, padding=1))


def keyword_spotter():
    layers = [layer for inputs, stride in [(64, 2), (192, 1), (192, 2), (192, 1)]
              for layer in (nn.Conv1d(inputs, 192, 5, stride, 2), nn.BatchNorm1d(192), nn.GELU())]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool1d(1), nn.Flatten(), nn.Linear(192, 12))


suite["main"]({
    "convnext_tiny": lambda: (models.convnext_tiny(), images(side=160)),
    "densenet121": lambda: (models.densenet121(), images(side=160)),
    "gpt2_prefill": lambda: (text_model(transformers.GPT2Config(n_embd=384, n_layer=4, n_head=6)),
                             tokens(1, 192)),
    "gru_tagger": lambda: (Tagger(), tokens(8, 40)),
    "keyword_spotter": lambda: (keyword_spotter(), torch.randn(4, 64, 400)),
    "mobilenet_v3": lambda: (models.mobilenet_v3_large(), images()),
    "shufflenet_v2": lambda: (models.shufflenet_v2_x1_0(), images()),
    "upscaler": lambda: (upscaler(), images(side=96)),
})

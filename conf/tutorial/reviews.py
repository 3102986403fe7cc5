"""Exports the tutorial's PyTorch model beside this file. Only this script needs PyTorch."""

import re
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn


class MeanPool(nn.Module):
    def forward(self, words: Tensor, is_word: Tensor) -> Tensor:
        weights = is_word.unsqueeze(2).float()
        return (words * weights).sum(1) / weights.sum(1)


class Sentiment(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Embedding(50, 8)
        self.pool = MeanPool()
        self.head = nn.Linear(8, 1)

    def forward(self, tokens: Tensor) -> Tensor:
        is_word = tokens != 0
        words = self.embed(tokens).unsqueeze(1)
        words = nn.functional.scaled_dot_product_attention(words, words, words,
                                                           is_word[:, None, None])
        return self.head(self.pool(words.squeeze(1), is_word)).sigmoid()


def shorten_paths(model: onnx.ModelProto) -> None:
    """So that the export says nothing of the machine that made it."""
    for node in model.graph.node:
        for entry in node.metadata_props:
            entry.value = re.sub(r'File "(?:.*site-packages/|[^"]*/)', 'File "', entry.value)
    del model.graph.metadata_props[:]


if __name__ == "__main__":
    torch.manual_seed(1)
    program = torch.onnx.export(Sentiment().eval(), (torch.tensor([[4, 7, 0], [2, 0, 0]]),),
                                output_names=["score"], dynamic_shapes=[{0: "batch", 1: "length"}])
    exported = program.model_proto
    shorten_paths(exported)
    onnx.save(exported, Path(__file__).with_suffix(".onnx"))

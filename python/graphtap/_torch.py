"""Lets PyTorch make the events of its rarer calls, such as add_graph, for one of our runs."""

from __future__ import annotations

from typing import Any

from torch.utils.tensorboard import FileWriter, SummaryWriter

from . import _native


class _RunAsFile(FileWriter):
    """PyTorch's class passes each event to its `event_writer`, and opens no file otherwise."""

    def __init__(self, run: _native.Writer, directory: str) -> None:
        self.event_writer = _EventSink(run, directory)


class _EventSink:
    def __init__(self, run: _native.Writer, directory: str) -> None:
        self._run, self._directory = run, directory

    def get_logdir(self) -> str:
        return self._directory

    def add_event(self, event: Any) -> None:
        self._run.append(event.SerializeToString())


class EventMaker(SummaryWriter):
    def __init__(self, run: _native.Writer, directory: str) -> None:
        self._file = _RunAsFile(run, directory)
        super().__init__(directory)

    def _get_file_writer(self) -> _RunAsFile:
        return self._file

"""A writer with the calls of PyTorch's SummaryWriter."""

from __future__ import annotations

import atexit
import multiprocessing
import numbers
import os
import socket
import time
import weakref
from collections.abc import Mapping
from typing import Any, Literal

from . import _native
from ._arrays import as_array, as_floats, as_pixels

_DURABILITIES = ("buffered", "written", "synced")  # In the order of the C++ enum.

# PyTorch's own code makes the events of these calls.
_LEFT_TO_PYTORCH = frozenset({
    "add_custom_scalars", "add_custom_scalars_marginchart", "add_custom_scalars_multilinechart",
    "add_embedding", "add_figure", "add_graph", "add_histogram_raw", "add_image_with_boxes",
    "add_mesh", "add_onnx_graph", "add_pr_curve", "add_pr_curve_raw", "add_video"})

_all_runs: weakref.WeakSet[_native.Writer] = weakref.WeakSet()


@atexit.register
def _close_all() -> None:
    for run in list(_all_runs):
        run.close()


def _as_number(value: Any) -> tuple[float, bool]:
    """Returns a Python number, and whether it came from a float32."""
    if isinstance(value, (float, int)):
        return value, False
    if hasattr(value, "numpy") and not hasattr(value, "item"):  # As TensorFlow's tensors are.
        value = value.numpy()
    if isinstance(value, (list, tuple)):
        value = as_array(value)
    if hasattr(value, "item"):
        return value.item(), str(getattr(value, "dtype", "")).endswith("float32")
    return value, False


def _as_step(step: Any) -> int:
    return 0 if step is None else int(step)


def _as_setting(name: str, value: Any) -> float | bool | str:
    if hasattr(value, "item"):
        value = value.item()
    if isinstance(value, (bool, str)):
        return value
    if isinstance(value, numbers.Real):
        # TensorBoard keeps a number as a double, which would change a seed of 64 bits.
        return str(value) if isinstance(value, int) and float(value) != value else float(value)
    raise ValueError(f"the hparam {name!r} is a {type(value).__name__}, and not a number, "
                     "a bool or a string")


class SummaryWriter:
    """Writes a run that TensorBoard opens. It takes the place of PyTorch's class of this name.

    By default a value survives `kill -9` once its call has returned. With durability="buffered" it
    is written within 0.1 s, and with "synced" it survives power loss. So `max_queue` and
    `flush_secs` have no effect, and nor has `filename_suffix`. Threads and forked processes may
    share a writer, and several writers may share a directory.
    """

    def __init__(self, log_dir: str | os.PathLike[str] | None = None, comment: str = "",
                 purge_step: int | None = None, max_queue: int = 10, flush_secs: float = 120,
                 filename_suffix: str = "", *,
                 durability: Literal["buffered", "written", "synced"] = "written",
                 max_segment_bytes: int = 64 << 20, max_segment_seconds: float = 3600) -> None:
        if durability not in _DURABILITIES:
            raise ValueError(f"durability is {durability!r}, and not one of {_DURABILITIES}")
        if durability == "buffered" and multiprocessing.parent_process() is not None:
            durability = "written"  # Such a process ends without running its exit handlers.
        started = time.strftime("%b%d_%H-%M-%S")
        self.log_dir = os.fspath(log_dir or f"runs/{started}_{socket.gethostname()}{comment}")
        if "://" in self.log_dir:
            raise ValueError(f"{self.log_dir} is not a local directory")
        self._directory = os.path.abspath(self.log_dir)
        self._options = (_DURABILITIES.index(durability), max_segment_bytes, max_segment_seconds)
        self._run = self._open("")
        self._inner_runs: dict[str, _native.Writer] = {}
        self._pytorch: Any = None
        if purge_step is not None:
            self._run.mark_restart(int(purge_step))

    def _open(self, inner: str) -> _native.Writer:
        directory = os.path.normpath(os.path.join(self._directory, inner))
        if os.path.commonpath([directory, self._directory]) != self._directory:
            raise ValueError(f"the run {inner!r} would be outside {self.log_dir}")
        run = _native.Writer(os.fsencode(directory), *self._options)
        _all_runs.add(run)
        return run

    def get_logdir(self) -> str:
        return self.log_dir

    def add_scalar(self, tag: str, scalar_value: Any, global_step: Any = None,
                   walltime: float | None = None, new_style: bool = False,
                   double_precision: bool = False) -> None:
        """graphtap's readers get every digit of the value, whatever the last two arguments say."""
        if type(scalar_value) is float and type(global_step) is int:
            self._run.scalar(tag, scalar_value, False, global_step, walltime)
        else:
            self._run.scalar(tag, *_as_number(scalar_value), _as_step(global_step), walltime)

    def add_scalars(self, main_tag: str, tag_scalar_dict: Mapping[str, Any],
                    global_step: Any = None, walltime: float | None = None) -> None:
        """Each value goes to a run of its own inside this one, so that one chart shows them all."""
        walltime = time.time() if walltime is None else walltime
        for name, value in tag_scalar_dict.items():
            inner = f"{main_tag.replace('/', '_')}_{name}"
            if inner not in self._inner_runs:
                self._inner_runs[inner] = self._open(inner)
            self._inner_runs[inner].scalar(main_tag, *_as_number(value), _as_step(global_step),
                                           walltime)

    def add_histogram(self, tag: str, values: Any, global_step: Any = None,
                      bins: Any = "tensorflow", walltime: float | None = None,
                      max_bins: int | None = None) -> None:
        """By default there are 30 buckets, and NaNs and infinities are counted beside them."""
        if isinstance(bins, str) and bins == "tensorflow" and max_bins is None:
            self._run.histogram(tag, as_floats(values), _as_step(global_step), walltime)
        else:
            self._through_pytorch().add_histogram(tag, values, global_step, bins, walltime,
                                                  max_bins)

    def add_image(self, tag: str, img_tensor: Any, global_step: Any = None,
                  walltime: float | None = None, dataformats: str = "CHW") -> None:
        """The pixels are bytes, or other numbers from 0 to 1."""
        self._run.image(tag, as_pixels(img_tensor, dataformats), _as_step(global_step), walltime)

    def add_images(self, tag: str, img_tensor: Any, global_step: Any = None,
                   walltime: float | None = None, dataformats: str = "NCHW") -> None:
        self.add_image(tag, img_tensor, global_step, walltime, dataformats)

    def add_audio(self, tag: str, snd_tensor: Any, global_step: Any = None,
                  sample_rate: int = 44100, walltime: float | None = None) -> None:
        samples = as_array(snd_tensor).squeeze().astype("float32")
        if samples.ndim > 1:
            raise ValueError(f"a sound has one channel, and this has the shape {samples.shape}")
        self._run.audio(tag, samples, int(sample_rate), _as_step(global_step), walltime)

    def add_text(self, tag: str, text_string: str, global_step: Any = None,
                 walltime: float | None = None) -> None:
        self._run.text(f"{tag}/text_summary", text_string.encode(errors="replace"),
                       _as_step(global_step), walltime)

    def add_tensor(self, tag: str, tensor: Any, global_step: Any = None,
                   walltime: float | None = None) -> None:
        """A dtype of under 32 bits is widened."""
        array = as_array(tensor)
        if array.dtype == "uint64":
            raise TypeError("a tensor cannot be of uint64; convert it to int64 or float64")
        if array.dtype.kind == "f":
            dtype = "float32" if array.itemsize <= 4 else "float64"
        else:
            dtype = "int32" if array.itemsize < 4 or array.dtype == "int32" else "int64"
        write = getattr(self._run, f"{dtype}_tensor")
        write(tag, array.astype(dtype, copy=False), _as_step(global_step), walltime)

    def add_hparams(self, hparam_dict: Mapping[str, Any], metric_dict: Mapping[str, Any],
                    hparam_domain_discrete: Any = None, run_name: str | None = None,
                    global_step: Any = None) -> None:
        """As in PyTorch, they go to a new run inside this one. For this run, give run_name="."."""
        settings = {name: _as_setting(name, value)
                    for name, value in hparam_dict.items() if value is not None}
        inner = os.path.normpath(run_name or str(time.time()))
        run = self._run if inner == "." else self._open(inner)
        run.hparams(settings, _as_step(global_step))
        for tag, value in metric_dict.items():
            run.scalar(tag, *_as_number(value), _as_step(global_step), None)
        if run is not self._run:
            run.close()

    def __getattr__(self, name: str) -> Any:
        if name not in _LEFT_TO_PYTORCH:
            raise AttributeError(f"'SummaryWriter' object has no attribute {name!r}")
        return getattr(self._through_pytorch(), name)

    def _through_pytorch(self) -> Any:
        if self._pytorch is None:
            from ._torch import EventMaker
            self._pytorch = EventMaker(self._run, self._directory)
        return self._pytorch

    def flush(self) -> None:
        for run in (self._run, *self._inner_runs.values()):
            run.flush()

    def close(self) -> None:
        """A later call opens the run again."""
        for run in (self._run, *self._inner_runs.values()):
            run.close()

    def __enter__(self) -> SummaryWriter:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

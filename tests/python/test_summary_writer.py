"""SummaryWriter, beside PyTorch's and as TensorBoard reads it."""

import io
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import graphtap
import numpy
import torch
import torch.utils.tensorboard
from package_case import PackageCase, column, rows
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.backend.event_processing.plugin_event_multiplexer import EventMultiplexer
from tensorboard.util.tensor_util import make_ndarray


def train(writer):
    torch.manual_seed(1)
    for step in range(3):
        writer.add_scalar("loss", torch.tensor(1 / (step + 1)), step)
        writer.add_scalars("both", {"train": step, "val": numpy.float32(step / 4)}, step)
    writer.add_text("note", "é **bold**", 1)
    writer.add_image("one", torch.rand(3, 4, 5), 1)
    writer.add_images("grid", torch.rand(11, 3, 2, 2), 1)
    writer.add_audio("beep", torch.linspace(-1, 1, 50), 1, sample_rate=8000)
    writer.add_histogram("weights", torch.randn(100), 1)
    writer.add_histogram("binned", torch.randn(100), 1, bins=4)
    writer.add_pr_curve("pr", torch.tensor([0, 1, 1]), torch.tensor([0.2, 0.6, 0.9]), 1)
    writer.add_hparams({"rate": 0.1, "name": "a"}, {"best": 0.5}, run_name="trial")
    writer.add_graph(torch.nn.Linear(2, 2), torch.ones(1, 2))
    writer.close()


def load_in_tensorboard(logdir):
    """Returns, by run and tag, the plugin and each step's array."""
    loaded = EventMultiplexer().AddRunsFromDirectory(logdir).Reload()
    return {(run, tag): (loaded.SummaryMetadata(run, tag).plugin_data.plugin_name,
                         {event.step: make_ndarray(event.tensor_proto)
                          for event in loaded.Tensors(run, tag)})
            for run, tags in loaded.Runs().items() for tag in tags["tensors"]}


class SummaryWriterTest(PackageCase):
    def test_tensorboard_shows_what_it_shows_of_pytorchs(self):
        train(graphtap.SummaryWriter("ours"))
        train(torch.utils.tensorboard.SummaryWriter("theirs"))
        ours, theirs = load_in_tensorboard("ours"), load_in_tensorboard("theirs")
        self.assertGreater(len(theirs), 12)
        for key, (plugin, steps) in theirs.items():
            if plugin == "hparams" and "session_start_info" not in key[1]:
                continue
            self.assertEqual((ours[key][0], ours[key][1].keys()), (plugin, steps.keys()), key)
            for step, expected in steps.items():
                found = ours[key][1][step]
                if plugin == "images":
                    found, expected = (numpy.array(Image.open(io.BytesIO(each[2])))
                                       for each in (found, expected))
                if plugin == "histograms":
                    self.assertEqual(found[:, 2].sum(), 100)
                elif plugin not in ("audio", "hparams"):
                    self.assertEqual(found.squeeze().tolist(), expected.squeeze().tolist(), key)
        self.assertEqual(*(graphtap.runs(logdir, run="trial").to_arrow()
                           .select(["rate", "name", "best"]) for logdir in ("ours", "theirs")))

    def test_numbers_and_tensors_come_back_exactly(self):
        array = numpy.arange(6).reshape(2, 3).T
        with graphtap.SummaryWriter("logs") as writer:
            writer.add_scalar("x", 0.1, 1, walltime=5.5)
            writer.add_scalar("x", 2**62 + 1, numpy.int64(2))
            writer.add_tensor("t", array)
        first, second = rows(kind="scalar")
        self.assertEqual((first["value"], first["wall_time"]), (0.1, 5.5))
        self.assertEqual(int(second["value"]) + second["remainder"], 2**62 + 1)
        self.assertEqual(
            graphtap.to_numpy(column("tensor", kind="tensor")[0]).tolist(), array.tolist())

    def test_a_bad_value_is_refused_and_the_run_goes_on(self):
        with graphtap.SummaryWriter("logs") as writer:
            with self.assertRaises(TypeError):
                writer.add_scalar("x", "high")
            with self.assertRaisesRegex(ValueError, "dataformats"):
                writer.add_image("x", numpy.zeros((4, 4)))
            writer.add_scalar("x", 1)
        self.assertEqual(column("value", kind="scalar"), [1])

    def test_a_value_survives_a_kill_and_a_buffered_one_an_exit(self):
        write = "w = graphtap.SummaryWriter({})\nfor i in range(1000): w.add_scalar('x', i, i)\n"
        self.script(write.format("'killed'") + "os.kill(os.getpid(), 9)", status=-signal.SIGKILL)
        self.script(write.format("'ended', durability='buffered'"))
        for logdir in ("killed", "ended"):
            self.assertEqual(column("step", logdir, kind="scalar"), list(range(1000)))

    def test_forked_children_neither_lose_nor_repeat_a_value(self):
        for durability in ("written", "buffered"):
            self.script(f"""
w = graphtap.SummaryWriter({durability!r}, durability={durability!r})
for child in range(4):
    w.add_scalar("x", 0, child)
    if os.fork() == 0:
        w.add_scalar("x", 1, 10 + child)
        os._exit(0)
for child in range(4):
    assert os.wait()[1] == 0
w.add_scalar("x", 0, 4)""")
            self.assertEqual(sorted(column("step", durability, kind="scalar")),
                             [0, 1, 2, 3, 4, 10, 11, 12, 13])
            self.call("verify", durability)

    def test_threads_and_writers_share_a_run_that_rotates(self):
        writers = [graphtap.SummaryWriter("logs", max_segment_bytes=4096) for _ in range(2)]
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda step: writers[step % 2].add_scalar("x", 1.0, step), range(2000)))
        for writer in writers:
            writer.close()
        self.assertEqual(sorted(column("step", kind="scalar")), list(range(2000)))
        self.assertGreater(len(list(Path("logs").glob("events.*"))), 10)

    def test_purge_step_hides_the_abandoned_steps_from_tensorboard(self):
        for value, first in [(1, None), (2, 2)]:
            with graphtap.SummaryWriter("logs", purge_step=first) as writer:
                for step in range(first or 0, 5 - value):
                    writer.add_scalar("x", value, step)
        self.assertEqual(column("value", kind="scalar"), [1, 1, 1, 1, 2])
        self.assertEqual([point.value for point in EventAccumulator("logs").Reload().Scalars("x")],
                         [1, 1, 2])

"""Files that people take for a model or a log are named for what they are."""

import io
import zipfile

import records
from harness import DAEMON, Case

POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:ab\nsize 9\n"


def archive(name, contents):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as file:
        file.writestr(name, contents)
    return data.getvalue()


# The usual name, the first bytes, what the file is, and how to get a model of it.
FILES = [
    ("m.pt", archive("m/data.pkl", "x"), "PyTorch", "torch.onnx.export()"),
    ("m.PTH", bytes.fromhex("80028a0a6cfc9c46f9206aa850192e"), "PyTorch", "torch.onnx.export()"),
    ("m.keras", archive("metadata.json", '{"keras_version": "3"}'), "Keras", "model.export()"),
    ("m.h5", b"\x89HDF\r\n\x1a\n" + bytes(64), "HDF5", "model.export()"),
    ("m.tflite", b"\x1c\0\0\0TFL3" + bytes(64), "TensorFlow Lite", "tf2onnx"),
    ("m.pt", POINTER, "Git LFS pointer", "run git lfs pull"),
    ("m.zip", archive("m/saved_model.pb", "x"), "zip archive", "unzip it"),
]


class ForeignFileTest(Case):
    def test_as_a_model_under_any_name(self):
        for usual_name, contents, what, advice in FILES:
            for name in (usual_name, "m.bin", "m.onnx"):
                with self.subTest(what=what, name=name):
                    self.write(name, contents)
                    said = self.call("graph", "inspect", name, status=1).stderr
                    self.assertRegex(said, f"{name}: the file is .*{what}")
                    self.assertIn(advice, said)

    def test_in_a_directory_that_is_served(self):
        self.write("m/1/README", "text")
        self.write("m/1/model.safetensors", bytes(64))
        said = self.call("--check", "--logdir", "logs", "--model", "m=m", program=DAEMON,
                         status=1).stderr
        self.assertIn("model.safetensors: the file is a model's weights, with no graph", said)

    def test_as_a_log(self):
        for name, contents, what, _ in FILES:
            self.write(name, contents)
            for command in ("cat", "tail", "ls", "verify", "export"):
                with self.subTest(what=what, command=command):
                    done = self.call(command, name, status=1)
                    self.assertRegex(done.stdout + done.stderr, f"{name}: the file is .*{what}")

    def test_a_pointer_in_a_tree_hides_no_other_file(self):
        self.write("logs/a/events.out.tfevents.1.host", POINTER)
        self.write("logs/b/events.out.tfevents.1.host", records.scalars(range(3), "loss"))
        done = self.call("export", "logs", status=1)
        self.assertIn("run git lfs pull", done.stderr)
        self.assertEqual(done.stdout.count("b,loss,"), 3)

    def test_a_log_is_read_whatever_its_extension(self):
        log = records.scalars(range(3), "loss")
        self.write("loss.pt", log)
        self.assertEqual(len(self.cat("loss.pt")), 3)
        self.write("logs/events.out.tfevents.1.example.pt", b"damage" + log)
        self.assertEqual(len(self.cat("logs")), 3)

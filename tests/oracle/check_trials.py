"""Plants a change in one layer of a real model, and checks that replay and a shadow name it.

It also checks that the same model in 16-bit floats passes at --rtol 0.02. Run it with a Python that
has TensorFlow and the word `keras`, or one that has PyTorch and ONNX and the word `torch`.
"""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
from harness import wait_until  # noqa: E402
from service import ServiceCase  # noqa: E402


def export_keras(out, variant):
    import keras
    keras.utils.set_random_seed(1)
    dtype = "mixed_float16" if variant == "half" else "float32"
    model = keras.Sequential([
        keras.Input([16]),
        *(keras.layers.Dense(32, "relu", name=name, dtype=dtype) for name in ("a", "planted", "c")),
        keras.layers.Dense(5, "softmax", name="head")
    ])
    if variant == "changed":
        model.layers[1].kernel.assign(model.layers[1].kernel * 1.05)
    model.export(out, verbose=False)


def export_torch(out, variant):
    import torch
    torch.manual_seed(1)

    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.a, self.planted, self.head = (torch.nn.Linear(*sizes)
                                               for sizes in [(16, 32), (32, 32), (32, 5)])

        def forward(self, x):
            hidden = self.planted(self.a(x.to(self.a.weight.dtype)).relu()).relu()
            return self.head(hidden).float().softmax(-1)

    model = Model().half() if variant == "half" else Model()
    if variant == "changed":
        model.planted.weight.data *= 1.05
    Path(out).mkdir(parents=True)
    torch.onnx.export(model, torch.zeros(1, 16), f"{out}/model.onnx", dynamo=False)


class TrialTest(ServiceCase):
    def check(self, framework):
        # Keras numbers the layers of a process, so each export has a process of its own.
        for out, variant in [("m/1", "plain"), ("changed", "changed"), ("half", "half")]:
            subprocess.run([sys.executable, Path(__file__).resolve(), framework, self.dir / out,
                            variant], check=True)
        self.serve('record_requests = "all"', 'shadow = { model = "changed", share = 1.0 }')
        wait_until(lambda: "the shadow" in self.log())
        for row in np.random.default_rng(1).normal(size=[200, 16]):
            self.assertEqual(self.predict({"instances": [row.tolist()]}).status, 200)
        self.stop(self.daemon)
        replay = ["replay", "logs", "--since=1h", "--check", "--against"]
        reports = {"shadow": self.cat("logs", "--kind=comparison")[0]["value"],
                   "replay": json.loads(self.call(*replay, "changed", "--format=json",
                                                  status=1).stdout)}
        for name, report in reports.items():
            print(name, "names", report["first_tensor"])
            self.assertIn("planted", report["first_tensor"])
        print(self.call(*replay, "half", "--rtol=0.02").stdout)


if __name__ == "__main__":
    if len(sys.argv) == 4:
        {"keras": export_keras, "torch": export_torch}[sys.argv[1]](*sys.argv[2:])
    else:
        case = TrialTest()
        try:
            case.setUp()
            case.check(sys.argv[1])
        finally:
            case.doCleanups()

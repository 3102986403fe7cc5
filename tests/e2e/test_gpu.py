"""`--device gpu`, on the test device and with no GPU at all."""

import json
import os
import unittest

from harness import DAEMON, GRAPHTAP, THERMOSTAT, Case, constant, job

BUILD = GRAPHTAP.parents[1]
HAS_PLUGIN = (BUILD / "lib/graphtap/libgraphtap_cuda.so").exists()
ON_TEST_DEVICE = {**os.environ, "GRAPHTAP_GPU_BACKEND": "test"}
WITH_NO_GPU = {**os.environ, "GRAPHTAP_GPU_BACKEND": "", "CUDA_VISIBLE_DEVICES": ""}
WHAT_IS_MISSING = "NVIDIA driver" if HAS_PLUGIN else "libgraphtap_cuda.so is missing"
ROOM = ["--init", "init", "--target", "step", "--fetch", "temperature"]

# `bare` and `guarded` both assert that the 1,000 floats of `data` are below `limit`.
ASSERTS = (constant("size", "DT_INT32", "tensor_shape { dim { size: 1 } } int_val: 1000")
           + constant("axis", "DT_INT32", "") + constant("limit", "DT_FLOAT", "float_val: 2")
           + constant("huge", "DT_INT32", "tensor_shape { dim { size: 1 } } int_val: 2000000000")
           + """
    node { name: "random" op: "RandomUniform" input: "size"
           attr { key: "dtype" value { type: DT_FLOAT } } }
    node { name: "data" op: "Square" input: "random" }
    node { name: "max" op: "Max" input: ["data", "axis"] }
    node { name: "holds" op: "Less" input: ["max", "limit"] }
    node { name: "bare" op: "Assert" input: ["holds", "data"] }
    node { name: "holds_if" op: "Switch" input: ["holds", "holds"] }
    node { name: "data_if" op: "Switch" input: ["data", "holds"] }
    node { name: "guarded" op: "Assert" input: ["holds_if", "data_if"] }
    node { name: "too_big" op: "Fill" input: ["huge", "max"] }
    node { name: "opposite" op: "LogicalNot" input: "holds" }
    node { name: "fails" op: "Assert" input: ["opposite", "data"] }
""")


class GpuTest(Case):
    def trace(self, *flags, status=0, passes="on"):
        self.write("g.pbtxt", ASSERTS)
        self.call("run", "g.pbtxt", "--trace", "t.json", *flags, status=status,
                  env={**ON_TEST_DEVICE, "GRAPHTAP_PASSES": passes})
        events = json.loads((self.dir / "t.json").read_text())["traceEvents"]
        return [event for event in events if event["ph"] == "X"]

    def copied(self, target, passes, direction="MEMCPYDtoH"):
        events = self.trace("--device", "gpu", "--target", target, passes=passes)
        return [event["args"]["bytes"] for event in events if event["name"] == direction]

    def test_an_unguarded_assert_copies_its_data_unless_the_pass_guards_it(self):
        self.assertEqual(self.copied("bare", "-guard"), [1, 4000])
        self.assertEqual(self.copied("guarded", "-guard"), [1])
        self.assertEqual(self.copied("bare", "on"), [1])
        self.assertEqual(self.copied("bare", "on", "MEMCPYHtoD"), [4000])

    def test_a_trace_on_the_cpu_has_each_node_of_each_step_in_order(self):
        events = self.trace("--target", "bare", "--steps", 2)
        self.assertEqual([event["name"] for event in events],
                         ["random", "data", "max", "holds", "bare"] * 2)
        for before, after in zip(events, events[1:]):
            self.assertLessEqual(before["ts"] + before["dur"], after["ts"] + 0.001)

    def test_a_run_that_fails_leaves_a_whole_trace(self):
        events = self.trace("--device", "gpu", "--target", "fails", status=1)
        self.assertEqual(events[-1]["args"], {"node": "fails", "op": "Assert", "bytes": 4000})

    def test_a_trace_that_cannot_be_written_is_an_error(self):
        for path in ["no/such/t.json", "/dev/full"]:
            done = self.call("run", THERMOSTAT, *ROOM, "--trace", path, status=1)
            self.assertRegex(done.stderr, f"--trace: .*{path}")

    def test_running_out_of_memory_is_reported_and_recorded(self):
        self.write("g.pbtxt", ASSERTS)
        done = self.call("run", "g.pbtxt", "--device", "gpu", "--fetch", "too_big",
                         "--logdir", "logs", status=1, env=ON_TEST_DEVICE)
        self.assertRegex(done.stderr, "RESOURCE_EXHAUSTED: .* GPU: out of memory .*'too_big'")
        self.assertIn("out of memory", self.cat()[-1]["text"])

    def test_with_no_gpu_asking_for_one_says_what_is_missing_and_auto_falls_back(self):
        done = self.call("run", THERMOSTAT, *ROOM, "--device", "gpu", status=1, env=WITH_NO_GPU)
        self.assertRegex(done.stderr, f"FAILED_PRECONDITION: no GPU: .*{WHAT_IS_MISSING}")
        done = self.call("run", THERMOSTAT, *ROOM, "--device", "auto", env=WITH_NO_GPU)
        self.assertRegex(done.stderr, f"using the CPU.*{WHAT_IS_MISSING}")
        self.assertIn("temperature", done.stdout)

    def test_devices_lists_what_there_is(self):
        def devices(environment):
            return json.loads(self.call("devices", "--format", "json", env=environment).stdout)

        listed = devices(ON_TEST_DEVICE)["devices"]
        self.assertEqual([row["device"] for row in listed], ["cpu", "gpu:0"])
        self.assertIn(WHAT_IS_MISSING, devices(WITH_NO_GPU)["no_gpu"])
        for backend, message in [("rocm", "must be cuda, test or"), (THERMOSTAT, "does not load")]:
            environment = {**os.environ, "GRAPHTAP_GPU_BACKEND": backend}
            self.assertIn(message, devices(environment)["no_gpu"])

    def test_devices_counts_only_the_cores_that_it_may_use(self):
        one = [min(os.sched_getaffinity(0))]
        done = self.call("devices", preexec_fn=lambda: os.sched_setaffinity(0, one))
        self.assertRegex(done.stdout, r"cpu +host +1 thread\b")

    def check_kernels(self, fault, status):
        done = self.call("devices", "--check", "--format", "json", status=status, timeout=600,
                         env={**ON_TEST_DEVICE, "GRAPHTAP_TEST_DEVICE_FAULT": fault})
        report = json.loads(done.stdout)
        return report["cases"], [entry["case"] for entry in report["differences"]]

    def test_the_kernel_check_names_what_differs_and_goes_on_after_a_crash(self):
        total, differing = self.check_kernels("", status=0)
        self.assertGreater(total, 700)
        self.assertEqual(differing, [])
        for fault, op in [("wrong", "Tanh"), ("crash", "Sin")]:
            cases, differing = self.check_kernels(fault, status=1)
            self.assertEqual(cases, total)
            self.assertIn(f"{op} half [11]", differing)
            self.assertEqual([name for name in differing if op not in name], [])
        self.assertIn(WHAT_IS_MISSING,
                      self.call("devices", "--check", status=1, env=WITH_NO_GPU).stderr)

    @unittest.skipUnless(HAS_PLUGIN, "SKIPPED: the CUDA plugin is not built")
    def test_a_broken_part_of_cudnn_is_named(self):
        self.write("libs/libcudnn_cnn.so.9", "")
        done = self.call("devices", env={**WITH_NO_GPU, "LD_LIBRARY_PATH": "libs"})
        self.assertRegex(done.stdout, "No GPU: cuDNN is incomplete: .*libcudnn_cnn.so.9")

    def run_daemon(self, environment, *devices, status=0):
        lines = ['every = "0s"', "steps = 20", 'init = ["init"]', 'target = ["step"]']
        self.write("c.toml", 'logdir = "logs"\n' + "".join(
            job(device, THERMOSTAT, *lines, f'device = "{device}"', "tf32 = true")
            for device in devices))
        done = self.call("--config", "c.toml", program=DAEMON, env=environment, status=status)
        return done.stderr

    def test_a_job_records_the_same_events_on_either_device(self):
        self.run_daemon(ON_TEST_DEVICE, "cpu", "gpu")
        on_cpu, on_gpu = ([(row["step"], row["kind"], row["node"])
                           for row in self.cat(f"logs/{run}") if "node" in row]
                          for run in ["cpu", "gpu"])
        self.assertEqual(on_gpu, on_cpu)
        self.assertEqual({kind for _, kind, _ in on_gpu}, {"print", "assert"})

    def test_the_daemon_starts_with_no_gpu_unless_a_job_needs_one(self):
        self.assertRegex(self.run_daemon(WITH_NO_GPU, "auto"), "c.toml:.*using the CPU")
        self.assertRegex(self.run_daemon(WITH_NO_GPU, "gpu", status=1),
                         f"device.*{WHAT_IS_MISSING}")

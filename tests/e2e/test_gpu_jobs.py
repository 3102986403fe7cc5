"""Jobs on a GPU that gives wrong results, or that crashes. The test device plays that GPU."""

import os

from harness import DAEMON, PATIENCE_SECONDS, constant, job
from service import ServiceCase, floats, node, placeholder, saved_model, signature

GRAPH = (placeholder("x", dims=[-1]) + node("wave", "Sin", "x") + node("hidden", "Tanh", "wave")
         + node("y", "Neg", "hidden"))
SIGNATURE = signature("serving_default", {"x": floats("x")}, {"y": floats("y")})
MODEL = saved_model(GRAPH, SIGNATURE)
DIFFERENCE = "on this GPU the tensor 'hidden:0', from Tanh, is not what the CPU gives"

# `init` prints, and each `step` prints v and then replaces it with its tanh.
STEPPING = (constant("one", "DT_FLOAT", "float_val: 1") + node("hello", "Print", "one", "one")
            + node("v", "VarHandleOp", dtype="type: DT_FLOAT", shape="shape {}")
            + node("init", "AssignVariableOp", "v", "hello")
            + node("read", "ReadVariableOp", "v", dtype="type: DT_FLOAT")
            + node("said", "Print", "read", "read", first_n="i: 2") + node("hidden", "Tanh", "said")
            + node("step", "AssignVariableOp", "v", "hidden"))


def having(fault):
    return {**os.environ, "GRAPHTAP_GPU_BACKEND": "test", "GRAPHTAP_TEST_DEVICE_FAULT": fault}


class GpuJobTest(ServiceCase):
    def serve_on(self, device, fault, *lines, model=MODEL):
        if not (self.dir / "m").exists():
            self.publish("m/1", model)
        self.configure(job("m", "m", "serve = true", f'device = "{device}"', *lines))
        self.launch(env=having(fault))

    def answer(self):
        return round(self.predict({"instances": [1]}).body["predictions"][0], 3)

    def test_a_sound_gpu_serves_without_a_word(self):
        self.serve_on("gpu", "")
        self.assertEqual(self.answer(), -0.687)
        self.assertNotIn("CPU", self.log())

    def test_gpu_refuses_to_serve_where_the_cpu_disagrees(self):
        self.serve_on("gpu", "wrong")
        self.assertIn(DIFFERENCE, self.jobs()["m"]["last_error"])
        self.assertEqual((self.predict().status, self.curl("/readyz").status), (404, 503))

    def test_auto_uses_the_cpu_there(self):
        self.serve_on("auto", "wrong")
        self.assertIn("using the CPU, as " + DIFFERENCE, self.log())
        self.assertEqual(self.answer(), -0.687)

    def test_a_kernel_that_does_not_start_counts_as_a_difference_and_init_is_heard_once(self):
        model = saved_model(GRAPH + constant("hello", "DT_STRING", 'string_val: "hello"')
                            + node("init", "PrintV2", "hello"), SIGNATURE)
        self.serve_on("auto", "launch", 'init = "init"', model=model)
        self.assertIn("using the CPU, as on this GPU a step fails", self.log())
        self.assertEqual(self.answer(), -0.687)
        self.assertEqual([row["text"] for row in self.cat("logs", "--kind", "print")], ["hello"])

    def test_a_setting_skips_the_comparison(self):
        self.serve_on("gpu", "wrong", "compare_with_cpu = false")
        self.assertEqual(self.answer(), -0.766)

    def test_a_model_that_refuses_made_up_inputs_is_served_with_a_warning(self):
        graph = (placeholder("x", "DT_STRING", [-1]) + node("number", "StringToNumber", "x")
                 + node("y", "Neg", "number"))
        self.serve_on("gpu", "", model=saved_model(graph, signature(
            "serving_default", {"x": ("x", "DT_STRING", [-1])}, {"y": floats("y")})))
        self.assertIn("only 0 op(s) of signature 'serving_default' were compared", self.log())
        self.assertEqual(self.predict({"instances": ["3"]}).body, {"predictions": [-3]})

    def test_a_job_with_steps_of_its_own_is_compared_and_records_what_it_would_have(self):
        self.write("g.pbtxt", STEPPING)
        lines = ['every = "0s"', "steps = 3", 'init = "init"', 'target = "step"']
        for device, fault in [("cpu", ""), ("gpu", ""), ("auto", "wrong")]:
            self.write("c.toml", 'logdir = "logs"\n'
                       + job(device, "g.pbtxt", *lines, f'device = "{device}"'))
            done = self.call("--config", "c.toml", program=DAEMON, env=having(fault))
            self.assertEqual(DIFFERENCE in done.stderr, fault == "wrong")
            self.assertEqual([(row["step"], row["node"], row["text"][:6])
                              for row in self.cat(f"logs/{device}", "--kind", "print")],
                             [(0, "hello", "[1]"), (0, "said", "[1]"), (1, "said", "[0.761")])

    def crash(self):
        self.assertEqual(self.answer(), -0.687)
        self.assertEqual(self.predict({"instances": [float("nan")]}, "fatal").status, 500)
        self.assertEqual(self.daemon.wait(PATIENCE_SECONDS), 1)

    def test_after_a_crash_on_the_gpu_the_daemon_records_it_and_exits(self):
        self.serve_on("gpu", "crash")
        self.crash()
        self.assertIn("the GPU will do no more work for this process", self.log())
        self.assertIn("a kernel has crashed", self.requests()["fatal"]["text"])
        self.assertEqual([row["text"] for row in self.cat("logs", "--tag", "gpu_failure")],
                         ["the test device failed: a kernel has crashed"])

        # A job that does it twice running is held back, so that the other jobs can work.
        self.serve_on("gpu", "crash")
        self.crash()
        self.serve_on("gpu", "crash")
        self.assertEqual(self.jobs()["m"]["state"], "backoff")
        self.assertNotIn("unclean", self.log())
        self.stop(self.daemon)

    def test_a_job_that_goes_on_after_errors_skips_no_row_for_a_crash(self):
        self.write("g.pbtxt", placeholder("x", dims=[-1]) + node("log", "Log", "x")
                   + node("y", "Sin", "log") + node("say", "Print", "y", "x", "y"))
        self.write("rows.csv", "x\n1\n-1\n3\n")
        self.write("c.toml", 'logdir = "logs"\n' + job(
            "a", "g.pbtxt", 'target = "say"', 'device = "gpu"', 'on_error = "continue"',
            "[job.infeed]", 'files = "rows.csv"', "batch_size = 1", 'feeds = { x = "x" }'))
        for fault, status in [("crash", 1), ("", 0)]:
            self.call("--config", "c.toml", program=DAEMON, env=having(fault), status=status)
        self.assertEqual({row["text"].split("]")[0] for row in self.cat("logs", "--kind", "print")},
                         {"[1", "[-1", "[3"})

    def test_a_capture_that_fails_is_logged_once(self):
        self.serve_on("gpu", "capture")
        self.assertEqual({self.answer() for _ in range(5)}, {-0.687})
        self.assertEqual(self.log().count("cannot be captured as a CUDA graph"), 1)

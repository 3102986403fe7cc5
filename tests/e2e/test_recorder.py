"""Taps, check_numerics, the black box and replay, through the programs."""

import json
import os
import shutil
import unittest

from harness import ROOT, THERMOSTAT, constant, counter_graph, job, wait_until
from service import Load, ServiceCase, line_model, node, placeholder
from test_run import npy

SCORER = ROOT / "conf/tutorial/scorer"
MODELS = ROOT.parent / "shared/conformance/graphs/models"
STATISTICS = ["min", "max", "mean", "std", "nonfinite"]

# Fails in about half of its steps.
DICE = (constant("dims", "DT_INT32", "tensor_shape { dim { size: 0 } }")
        + constant("half", "DT_FLOAT", "float_val: 0.5")
        + node("roll", "RandomUniform", "dims", dtype="type: DT_FLOAT")
        + node("low", "Less", "roll", "half") + node("check", "Assert", "low", "roll"))


def order(amount):
    return {"instances": [{"amount": amount, "items": 1}]}


class TapTest(ServiceCase):
    def values(self, tag):
        return [row["value"] for row in self.cat("logs", "--tag", tag)]

    def test_run_shows_and_records_each_form(self):
        self.publish("m", line_model())
        self.write("x.npy", npy([2, 4]))
        run = ["run", "m", "--signature=serving_default", "--feed=x=x.npy", "--logdir=logs"]
        self.assertIn("scaled: min 1, max 2, mean 1.5, std 0.5\n",
                      self.call(*run, "--tap", "scaled").stderr)
        self.assertEqual([self.values(f"scaled/{name}") for name in STATISTICS],
                         [[1], [2], [1.5], [0.5], [0]])
        self.call(*run, "--tap=y", "--tap-as=histogram", "--tap-every=2", "--steps=4")
        self.assertEqual([(row["step"], row["value"]["count"])
                          for row in self.cat("logs", "--tag", "y/histogram")], [(2, 2), (4, 2)])
        self.call(*run, "--tap=y", "--tap-as=tensor")
        self.assertEqual(self.values("y/value")[0]["elements"], [3, 4])
        self.call(*run, "--tap=y", "--tap-as=tensor", "--tap-max-bytes=4")
        self.assertEqual([self.values("y/too_large"), self.values("y/max")], [[1], [4]])
        self.call(*run, "--tap=y", "--tap-as=print", "--tap-range=0:3")
        self.assertEqual([row["text"] for row in self.cat("logs", "--node", "y")],
                         ["[3 4]", "y is outside [0, 3]: min 3, max 4, mean 3.5, std 0.5"])
        self.assertIn("did you mean 'scaled'", self.call(*run, "--tap=scald", status=1).stderr)
        self.call(*run, "--tap=y", "--tap-range=3:0", status=2)

    @unittest.skipUnless(MODELS.is_dir(), "there is no conformance suite")
    def test_a_tapped_tensor_equals_the_fetched_one_in_each_conformance_model(self):
        for folder in MODELS.iterdir():
            case = json.loads((folder / "case.json").read_text())
            if "error" in case:
                continue
            run = ["run", folder / case["model"],
                   *(f"--feed={name}={folder / file}" for name, file in case["feeds"].items())]
            names = list(case["fetches"])
            if "signature" in case:
                run += ["--signature", case["signature"]]
            else:  # Only outside functions and loops can an inner tensor be fetched.
                shown = self.call(*run, "--fetch", names[0], "--tap", "*").stderr
                names += [line.split(": ")[0] for line in shown.splitlines()
                          if "while" not in line and "skipping" not in line][::-7]
            logs, out = f"logs/{folder.name}", self.dir / "out" / folder.name
            self.call(*run, *(f"--tap={name}" for name in names), "--tap-as=tensor",
                      *(f"--fetch={name}" for name in names), "--logdir", logs, "--out", out)
            rows = self.call("export", logs, "--kind=tensor", "--format=jsonl",
                             "--files", out / "tapped").stdout.splitlines()
            saved = {row["tag"]: row["saved"][0] for row in map(json.loads, rows)}
            for k, name in enumerate(names):
                self.assertEqual((out / "tapped" / saved[f"{name}/value"]).read_bytes(),
                                 (out / f"{k}.npy").read_bytes(), f"{folder.name}: {name}")

    def test_taps_come_and_go_under_load_and_fail_no_request(self):
        self.serve()
        with Load(self) as load:
            for _ in range(10):
                self.assertIn("for 15m", self.admin("tap", "m", "scaled").stdout)
                self.admin("untap", "m", "scaled")
            self.admin("tap", "m", "sc*", "--for", "ever")
            wait_until(lambda: self.values("scaled/max"))
        self.assertEqual(load.errors, [])
        self.assertEqual({str(reply.body) for reply in load.replies}, {"{'predictions': [2.5]}"})
        self.assertEqual(self.jobs()["m"]["taps"], ["sc* as statistics"])
        self.assertIn("did you mean 'scaled'", self.admin("tap", "m", "scald", status=1).stderr)
        self.assertIn("it has sc*", self.admin("untap", "m", "y", status=1).stderr)

    def test_a_tap_follows_a_new_version_and_expires(self):
        self.serve('taps = [{ tensor = "y", range = [0, 5] }]', "black_box = true")
        self.admin("tap", "m", "offset")
        self.publish("m/2", line_model(offset=7))
        self.admin("reload")
        self.assertEqual(self.predict(request_id="big").status, 200)
        self.assertEqual(self.values("offset/max"), [7])
        self.assertEqual([(row["request_id"], row["text"]) for row in self.cat("logs", "--node=y")],
                         [("big", "y is outside [0, 5]: 7.5")])
        self.assertIn("reproduced: 'y' breaks its range",
                      self.call("replay", "logs", "--request=big").stdout)
        self.admin("tap", "m", "y", "--for", "10ms")
        self.assertIn("in place of", self.admin("tap", "m", "offset", "--for", "10ms").stdout)
        wait_until(lambda: len(self.jobs()["m"]["taps"]) == 1)
        self.predict()
        self.assertEqual([self.values("offset/max"), self.values("y/max")], [[7], [7.5, 7.5]])

    def test_variables_keep_their_values_across_a_tap(self):
        self.write("m.pbtxt", counter_graph())
        self.configure(job("a", "m.pbtxt", 'every = "1ms"', 'init = "init"', 'target = "say"'))
        self.launch()
        self.admin("tap", "a", "count")
        wait_until(lambda: self.values("count/max"))
        self.admin("untap", "a", "*")
        self.stop(self.daemon)
        for row in self.cat("logs", "--tag", "count/max", "--tag", "print/say"):
            self.assertEqual(int(row.get("text") or row["value"]), row["step"] + 1)

    def test_a_layers_name_gets_the_pattern_that_finds_its_tensors(self):
        self.write("m.pbtxt", counter_graph() + node("model/hidden_1/Neg", "Neg", "count"))
        done = self.call("run", "m.pbtxt", "--fetch=model/hidden_1/Neg", "--tap=hidden", status=1)
        self.assertIn("'*hidden*' finds 1, the last being 'model/hidden_1/Neg'", done.stderr)

    def test_an_ops_name_gets_the_tensors_that_such_ops_make(self):
        self.write("m.pbtxt", counter_graph() + node("val_49", "Neg", "count"))
        for tap in ("neg", "*/Neg"):
            done = self.call("run", "m.pbtxt", "--fetch=val_49", f"--tap={tap}", status=1)
            self.assertIn("ops of that kind make 'val_49'", done.stderr)

    def test_pruned_prints_run_only_if_they_need_nothing_more(self):
        self.write("m.pbtxt", counter_graph() + placeholder("x") + node("a", "Print", "one", "one")
                   + node("b", "Print", "x", "x"))
        done = self.call("run", "m.pbtxt", "--fetch", "zero", "--run-pruned")
        self.assertRegex(done.stderr, r"never run: PrintV2 'say', Print 'b'\n\[1\]\n$")


class ReplayTest(ServiceCase):
    def replay(self, *args, **options):
        return self.call("replay", "logs", *args, **options)

    def test_in_a_batch_only_the_request_with_the_nan_fails(self):
        self.configure(job("m", SCORER, "serve = true", 'check_numerics = "fail"',
                           "max_batch_size = 2", 'batch_wait = "1s"', "black_box = true"))
        self.launch()
        pending = [self.send(order(amount), str(amount)) for amount in (5, -5)]
        self.assertEqual([connection.getresponse().status for connection in pending], [200, 400])
        [row] = self.cat("logs", "--kind", "numerics")
        self.assertEqual((row["request_id"], row["op"], row["inputs"][0]["min"]),
                         ("-5", "Log1p", -5))
        self.assertRegex(row["source"], r"^scorer.py:10")
        for device in ("cpu", "gpu"):
            done = self.replay("--request=-5", "--device", device,
                               env={**os.environ, "GRAPHTAP_GPU_BACKEND": "test"})
            self.assertIn("reproduced: it failed with INVALID_ARGUMENT at '", done.stdout)
        self.assertIn("risk (float [1]) = [nan]\nreproduced",
                      self.replay("--request=-5", "--check-numerics=record").stdout)
        self.assertIn("were not recorded", self.replay("--request=5", status=1).stderr)
        self.assertIn("no record of request '6'", self.replay("--request=6", status=1).stderr)

    def test_another_version_differs_first_at_what_changed(self):
        self.serve("record_requests = true")
        self.predict(request_id="r")
        self.assertIn("reproduced: the outputs are the same", self.replay("--request=r").stdout)
        self.publish("next", line_model(offset=3))
        output = self.replay("--request=r", "--against=next").stdout
        self.assertIn("the output 'y' differs", output)
        self.assertIn("the first tensor that differs is 'y'", output)
        self.publish("renamed", line_model().replace('key: "x"', 'key: "inputs"'))
        self.assertIn("--against: there is no input 'x'",
                      self.replay("--request=r", "--against=renamed", status=1).stderr)
        done = self.replay("--request=r", "--model=next", status=1)
        self.assertIn("not the model that ran", done.stdout)
        self.assertIn("ABORTED: it did not reproduce: 'y': 1 of 1", done.stderr)
        self.stop(self.daemon)
        (self.dir / "m").rename(self.dir / "moved")
        self.assertIn("with --model", self.replay("--request=r", status=1).stderr)
        self.replay("--request=r", "--model=moved/1")
        self.publish("moved/2", line_model(offset=3))
        self.assertIn("on moved/1\n", self.replay("--request=r", "--model=moved").stdout)

    def test_check_fails_only_if_the_other_version_gives_another_result(self):
        self.serve("record_requests = true")
        self.predict(request_id="good")
        self.predict({"instances": [-1.0]}, "bad")
        self.publish("next/2", line_model(offset=3))
        lax = line_model().replace('"GreaterEqual"', '"NotEqual"')
        self.publish("lax", lax.replace("node {", node("idle", "PrintV2", "text") + "node {", 1))
        for request, model, status in [("good", "next", 1), ("bad", "next", 0),
                                       ("good", "lax", 0), ("bad", "lax", 1)]:
            with self.subTest((request, model)):
                done = self.replay("--request", request, "--against", model, "--check",
                                   status=status)
                self.assertEqual("gives another result" in done.stderr, status == 1)
                self.assertNotIn("never run", done.stderr)

    def test_unseeded_random_numbers_come_out_the_same(self):
        self.write("m.pbtxt", DICE)
        daemon = self.start_daemon(job("a", "m.pbtxt", 'every = "0s"', "steps = 60",
                                       'taps = "roll"', 'target = "check"', "black_box = true",
                                       "black_box_steps = 3"))
        self.assertEqual(daemon.wait(), 0)
        failure = self.cat("logs", "--kind", "assert")[-1]
        step = failure["step"]
        self.assertIn(failure["text"], self.replay("--step", step).stdout)
        [box] = self.cat("logs", "--tag", "black_box", "--step", step)
        self.assertEqual([tap["step"] for tap in box["value"]["taps"]], [step - 2, step - 1, step])

    def test_it_says_when_variables_had_changed(self):
        self.write("m.pbtxt", counter_graph() + node("first", "Equal", "count", "one")
                   + node("check", "Assert", "first", "count"))
        self.start_daemon(job("a", "m.pbtxt", 'every = "0s"', "steps = 3", 'init = "init"',
                              'target = "check"', "black_box = true")).wait()
        done = self.replay("--step", 2, status=1)
        self.assertIn("an exact replay is impossible: 2 earlier step(s)", done.stdout)
        self.assertIn("at 'check' then, and succeeded now", done.stderr)

    def test_the_black_box_keeps_to_its_budget(self):
        self.serve('black_box = "10KiB"')
        for number in range(4):
            self.predict({"instances": [-1.0] * 1000}, str(number))
        self.assertEqual([box["has_feeds"] for box in
                          (row["value"] for row in self.cat("logs", "--tag", "black_box"))],
                         [True, True, False, False])
        self.assertIn("too large to record", self.replay("--request=3", status=1).stderr)

    def test_the_black_box_keeps_1000_taps_and_10000_draws_of_a_step(self):
        rolls = [f"roll{i}" for i in range(10_000)]
        self.write("m.pbtxt", DICE + constant("no", "DT_BOOL", "") + "".join(
            node(roll, "RandomUniform", "dims", dtype="type: DT_FLOAT") for roll in rolls)
            + node("sum", "AddN", *rolls) + node("most", "Assert", "no", "sum")
            + node("more", "Assert", "no", "sum", "roll"))
        self.start_daemon(*(job(name, "m.pbtxt", 'every = "0s"', "steps = 1", f'target = "{name}"',
                                'taps = ["roll9???", "sum"]', "black_box = true")
                            for name in ("most", "more"))).wait()
        [box] = self.cat("logs/most", "--tag", "black_box")
        self.assertEqual(len(box["value"]["taps"]), 1000)
        self.assertNotIn("note:", self.call("replay", "logs/most", "--step", 0).stdout)
        self.assertIn("note: it drew random numbers too often for all to be recorded",
                      self.call("replay", "logs/more", "--step", 0).stdout)

    def test_an_assert_keeps_64_kib_of_tensors_and_the_text_of_all(self):
        self.write("m.pbtxt", constant("no", "DT_BOOL", "")
                   + constant("big", "DT_UINT8", "tensor_shape { dim { size: 65536 } }")
                   + constant("byte", "DT_UINT8", "int_val: 7")
                   + node("check", "Assert", "no", "big", "byte"))
        self.call("run", "m.pbtxt", "--target=check", "--logdir=logs", status=1)
        [failure] = self.cat("logs", "--kind", "assert")
        self.assertEqual([tensor["shape"] for tensor in failure["tensors"]], [[65536]])
        self.assertEqual(failure["text"], "assertion failed: [0 0 0...] [7]")

    def test_an_error_points_at_the_users_code_or_else_at_the_ops_inputs(self):
        self.write("one.npy", npy([1]))
        self.write("two.npy", npy([1, 2]))
        flags = ["--signature=serving_default", "--feed=amount=one.npy", "--feed=items=two.npy"]
        lines = self.call("run", SCORER, *flags, status=1).stderr.splitlines()
        self.assertRegex(lines[1], r"^  at scorer.py:11")
        self.assertRegex(lines[2], r"^  trace: .*scorer.py:22 in score > scorer.py:11 in make_feat")
        self.assertRegex(lines[3], r"^  calls: __inference_signature_wrapper_\w+ > __inference_sco")
        shutil.copytree(SCORER, self.dir / "bare", ignore=shutil.ignore_patterns("debug"))
        self.assertIn("/features', op Pack on cpu, with inputs float [1], float [2]\n",
                      self.call("run", "bare", *flags, status=1).stderr)

    def test_a_node_tag_in_a_message_is_expanded(self):
        self.write("m.pbtxt", THERMOSTAT.read_text() + constant("no", "DT_BOOL", "")
                   + constant("why", "DT_STRING", 'string_val: "see {{node too_hot}}."')
                   + node("stop", "Assert", "no", "why"))
        self.assertRegex(self.call("run", "m.pbtxt", "--target=stop", status=1).stderr,
                         r"\[see node 'too_hot' \(defined at m.pbtxt:\d+\)\.\]")

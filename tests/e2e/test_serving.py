"""The REST API, as clients of TensorFlow Serving use it."""

import gzip
import json
import select
import shutil

import records
from harness import DAEMON, constant, job, wait_until
from service import (ONE, RELEASE, WAIT, ServiceCase, floats, line_graph, line_model, node,
                     placeholder, read_reply, saved_model, signature)

PREDICT = "/v1/models/m:predict"


class ApiTest(ServiceCase):
    def test_one_command_serves_a_model_folder(self):
        self.publish("half plus two/00000123", line_model())
        self.write("half plus two/notes/readme.txt", "")
        self.launch("--model", "m=half plus two", "--logdir", "logs", "--listen", "localhost:0")
        self.assertEqual(self.curl(PREDICT, '{"instances": [1.0, 2, 5]}')[:2],
                         (200, '{"predictions":[2.5,3.0,4.5]}'))
        self.assertEqual(
            self.curl("/v1/models/m/versions/123:predict", {"inputs": {"x": [4]}}).body,
            '{"outputs":[4.0]}')
        self.assertEqual(json.loads(self.curl("/v1/models/m").body), {"model_version_status": [
            {"version": "123", "state": "AVAILABLE",
             "status": {"error_code": "OK", "error_message": ""}}]})
        metadata = json.loads(self.curl("/v1/models/m/metadata").body)
        self.assertEqual(metadata["model_spec"],
                         {"name": "m", "signature_name": "", "version": "123"})
        tensor = {"dtype": "DT_FLOAT",
                  "tensor_shape": {"dim": [{"size": "-1", "name": ""}], "unknown_rank": False}}
        signatures = metadata["metadata"]["signature_def"]["signature_def"]
        self.assertEqual(signatures["serving_default"], {
            "inputs": {"x": {**tensor, "name": "x:0"}}, "outputs": {"y": {**tensor, "name": "y:0"}},
            "method_name": "tensorflow/serving/predict", "defaults": {}})
        self.assertEqual([self.curl(path)[:2] for path in ("/healthz", "/readyz")],
                         [(200, "ok\n"), (200, "ready\n")])
        self.assertRegex(self.call("status", "--logdir", "logs").stdout, r"m +running +123 +2 +0")
        self.stop(self.daemon)

    def test_flags_set_retention(self):
        self.publish("m/1", line_model())
        flags = ["--model=m=m", "--logdir=logs", "--listen=127.0.0.1:0"]
        self.assertIn("--retention-max-age", self.call(*flags, "--retention-max-age=soon",
                                                       program=DAEMON, status=2).stderr)
        self.launch(*flags, "--retention-max-bytes=100KB", "--retention-archive-when-full")
        wait_until(lambda: self.predict() and any(self.dir.glob("logs/m/*.zst")))
        wait_until(lambda: self.predict() and "for max_bytes" in self.log())

    def test_errors_have_tensorflow_servings_codes_and_words(self):
        self.serve()
        for path, body, status, words in [
            ("/v1/models", None, 400, "Missing model name in request."),
            ("/v1/models/m:predict", None, 400, "Malformed request: GET /v1/models/m:predict"),
            ("/v1/models/no", None, 404, "Could not find any versions of model no"),
            ("/v1/models/m/versions/7", None, 404, "Could not find version 7 of model m"),
            ("/v1/models/no:predict", ONE, 404, "Servable not found for request: Latest(no)"),
            ("/v1/models/m/versions/7:predict", ONE, 404, "Specific(m, 7)"),
            ("/v1/models/m/labels/l:predict", ONE, 400, "Unrecognized servable version label: l"),
            (PREDICT, {"signature_name": "k", **ONE}, 400, 'name: "k" not found in signature def'),
            (PREDICT, {}, 400, "Missing 'inputs' or 'instances' key"),
            (PREDICT, "{", 400, "JSON Parse error: "),
            (PREDICT, {"instances": [[1]]}, 400,
             "op Assert); input 'x' has the shape [1,1], and the model takes [?]"),
            (PREDICT, {"instances": [-3]}, 400, "assertion failed: [-3]"),
        ]:
            with self.subTest(words):
                reply = self.curl(path, body)
                self.assertEqual(reply.status, status)
                self.assertIn(words, json.loads(reply.body)["error"])
        self.assertEqual(self.curl("/elsewhere").status, 404)
        self.admin("status", "--check")

    def test_a_declared_shape_is_not_checked_and_such_requests_are_not_batched(self):
        column = ("x", "DT_FLOAT", [-1, 1])
        graph = (placeholder("x", dims=[-1, 1]) + constant("last", "DT_INT32", "int_val: -1")
                 + node("sums", "Sum", "x", "last", keep_dims="b: true")
                 + node("y", "AddV2", "x", "sums"))
        self.publish("m/1", saved_model(graph, signature("serving_default", {"x": column},
                                                         {"y": ("y", "DT_FLOAT", [-1, 1])})))
        self.serve("max_batch_size = 4", 'batch_wait = "1s"', 'record_requests = "all"')
        held = [self.send({"instances": rows}, f"r{rows[0]}") for rows in ([1, 2], [10, 20])]
        self.assertEqual([read_reply(each).body["predictions"] for each in held],
                         [[4, 5], [40, 50]])
        self.assertIn("reproduced", self.call("replay", "logs", "--request", "r10").stdout)

    def test_classify_and_regress_get_examples(self):
        parse = node("parse", "ParseExampleV2", "examples", "none", "none", "keys", "none", "zero",
                     num_sparse="i: 0", sparse_types="list {}", ragged_value_types="list {}",
                     ragged_split_types="list {}",
                     dense_shapes="list { shape { dim { size: 1 } } }")
        graph = (placeholder("examples", "DT_STRING") + parse
                 + constant("none", "DT_STRING", "tensor_shape { dim { size: 0 } }")
                 + constant("keys", "DT_STRING", 'tensor_shape { dim { size: 1 } } string_val: "x"')
                 + constant("zero", "DT_FLOAT", "tensor_shape { dim { size: 1 } }"))
        examples = {"inputs": ("examples", "DT_STRING", [-1])}
        values = ("parse", "DT_FLOAT", [-1, 1])
        self.publish(
            "m/1",
            saved_model(graph, signature("r", examples, {"outputs": values}, "regress"),
                        signature("c", examples, {"scores": values}, "classify")))
        self.serve()
        body = {"context": {"x": 7.0}, "examples": [{"x": [1.5]}, {"other": "a"}]}
        self.assertEqual(self.curl("/v1/models/m:regress", {"signature_name": "r", **body}).body,
                         '{"results":[1.5,7.0]}')
        self.assertEqual(self.curl("/v1/models/m:classify", {"signature_name": "c", **body}).body,
                         '{"results":[[["",1.5]],[["",7.0]]]}')

    def test_config_names_the_tensors_of_a_graph_with_no_signature(self):
        self.write("g.pbtxt", line_graph())
        self.configure(job("named", "g.pbtxt", "serve = true", 'inputs = { a = "x:0" }',
                           'outputs = { b = "y", c = "scaled" }'),
                       job("implied é", "g.pbtxt", "serve = true", 'fetch = "y"'))
        self.launch()
        self.assertEqual(self.curl("/v1/models/named:predict", {"instances": [{"a": 2}]}).body,
                         '{"predictions":[{"b":3.0,"c":1.0}]}')
        self.assertEqual(
            self.curl("/v1/models/implied%20%C3%A9:predict", {"inputs": {"x": [2]}}).body,
            '{"outputs":[3.0]}')
        refusal = self.call("--model", "m=g.pbtxt", "--logdir", "l", "--check", program=DAEMON,
                            status=1)
        self.assertIn("a config must name its outputs", refusal.stderr)


class VersionTest(ServiceCase):
    def states(self):
        status = json.loads(self.curl("/v1/models/m").body)["model_version_status"]
        return {
            int(entry["version"]): (entry["state"], entry["status"]["error_code"])
            for entry in status
        }

    def test_a_broken_version_leaves_the_old_one_serving_until_it_is_mended(self):
        self.serve()
        self.publish("m/2", line_model(20)[:-100])
        wait_until(lambda: self.states().get(2, [""])[0] == "END")
        self.assertEqual(self.states(), {1: ("AVAILABLE", "OK"), 2: ("END", "INVALID_ARGUMENT")})
        self.assertEqual(self.predict().body, {"predictions": [2.5]})
        self.assertIn("version 2", self.jobs()["m"]["last_error"])

        self.write("m/2/saved_model.pbtxt", line_model(20))
        wait_until(lambda: self.states() == {1: ("END", "OK"), 2: ("AVAILABLE", "OK")})
        self.assertEqual(self.predict().body, {"predictions": [20.5]})
        self.assertEqual(self.predict(path="m/versions/1").status, 404)
        shutil.rmtree(self.dir / "m/2")
        wait_until(lambda: self.predict().body == {"predictions": [2.5]})

    def test_a_version_that_is_copied_again_unchanged_keeps_its_variables(self):
        graph = (placeholder("x") + constant("zero", "DT_FLOAT", "")
                 + node("v", "VariableV2", dtype="type: DT_FLOAT", shape="shape {}")
                 + node("init", "Assign", "v", "zero") + node("y", "AssignAdd", "v", "x"))
        scalar = {name: (name, "DT_FLOAT", []) for name in "xy"}
        model = saved_model(graph, signature("serving_default", {"x": scalar["x"]},
                                             {"y": scalar["y"]}))
        self.publish("m/1", model)
        self.serve('init = "init"')
        self.assertEqual(self.predict({"inputs": 5}).body, {"outputs": 5})
        self.write("copy", model).rename(self.dir / "m/1/saved_model.pbtxt")
        for _ in range(3):  # Each looks at the files.
            self.admin("reload")
        self.assertEqual(self.predict({"inputs": 5}).body, {"outputs": 10})

    def test_a_version_whose_files_change_is_loaded_again(self):
        graph = (placeholder("x", "DT_STRING") + constant("none", "DT_INT64", "int64_val: -1")
                 + constant("file", "DT_STRING", 'string_val: ""')
                 + node("table", "HashTableV2", key_dtype="type: DT_STRING",
                        value_dtype="type: DT_INT64")
                 + node("fill", "InitializeTableFromTextFileV2", "table", "file",
                        key_index="i: -2", value_index="i: -1")
                 + node("y", "LookupTableFindV2", "table", "x", "none"))
        self.write("draft/assets/words.txt", "a\nb\n")
        self.publish("m/1", saved_model(
            graph, signature("serving_default", {"x": ("x", "DT_STRING", [-1])},
                             {"y": ("y", "DT_INT64", [-1])}),
            'asset_file_def { tensor_info { name: "file:0" } filename: "words.txt" }',
            'collection_def { key: "legacy_init_op" value { node_list { value: "fill" } } }'))
        self.serve()

        def ids():
            return self.predict({"instances": ["b", "c"]}).body["predictions"]

        self.assertEqual(ids(), [1, -1])
        self.write("m/1/assets/words.txt", "c\n", "ab")
        wait_until(lambda: ids() == [1, 2])

        self.write("m/1/assets/words.txt", "c\n", "ab")
        wait_until(lambda: self.jobs()["m"]["trouble"])
        self.assertEqual(self.states(), {1: ("AVAILABLE", "FAILED_PRECONDITION")})
        self.assertEqual(ids(), [1, 2])
        self.write("m/1/assets/words.txt", "c\nb\n")
        wait_until(lambda: ids() == [1, 0])
        wait_until(lambda: not self.jobs()["m"]["trouble"])

    def test_a_version_whose_own_warm_up_request_fails_is_broken(self):
        def publish(version, x):
            tensor = records.float_tensor([x])
            request = records.field(2, records.field(1, b"x") + records.field(2, tensor))
            self.write("draft/assets.extra/tf_serving_warmup_requests",
                       records.frame(records.field(6, records.field(1, request))))
            self.publish(f"m/{version}", line_model())

        publish(1, 5)
        publish(2, -5)
        self.serve()
        self.assertEqual(self.states(), {1: ("AVAILABLE", "OK"), 2: ("END", "INVALID_ARGUMENT")})
        self.assertIn("record 1: assertion failed: [-5]", self.log())
        self.assertEqual(self.cat(), [])

    def test_policies_and_labels_choose_the_versions(self):
        for version in (1, 2, 3, 4):
            self.publish(f"m/{version}", line_model(version))
        self.serve("versions = 2", "labels = { stable = 1, canary = 4 }")
        self.assertEqual(self.jobs()["m"]["versions"], [1, 3, 4])
        self.assertEqual([
            self.predict(path=path).body["predictions"]
            for path in ("m", "m/labels/stable", "m/versions/3")
        ], [[4.5], [1.5], [3.5]])
        for policy, versions in [('"all"', [1, 2, 3, 4]), ("[2, 3]", [2, 3])]:
            self.configure(job("m", "m", "serve = true", f"versions = {policy}"))
            self.admin("reload")
            self.assertEqual(self.jobs()["m"]["versions"], versions)

    def test_a_version_that_is_named_and_missing_is_warned_of_once(self):
        self.serve("versions = [1, 2]", "labels = { stable = 1, canary = 7 }")
        warning = "the label 'canary' names version 7, which is not in "
        check = self.call("--config", "c.toml", "--check", program=DAEMON).stderr
        self.assertIn(warning, check)
        self.assertIn("'versions' names version 2", check)
        self.assertNotIn("stable", check)
        self.publish("m/2", line_model())
        wait_until(lambda: "loaded version 2" in self.log())
        self.assertEqual(self.log().count(warning), 1)

    def test_a_folder_with_no_version_yet_is_waited_for(self):
        (self.dir / "m").mkdir()
        self.serve()
        self.assertEqual((self.jobs()["m"]["state"], self.curl("/readyz").status), ("waiting", 503))
        self.assertEqual((self.predict().status, self.curl("/healthz").status), (404, 200))
        self.publish("m/1", line_model())
        wait_until(lambda: self.curl("/readyz").status == 200)
        self.assertEqual(self.predict().status, 200)


class RecordTest(ServiceCase):
    def test_an_id_ties_a_requests_story_together(self):
        self.serve()
        made_up = [self.curl(PREDICT, ONE).headers["x-request-id"][0] for _ in range(2)]
        given = self.curl(PREDICT, {"instances": [-3]}, "-H", "X-Request-Id: order 17")
        self.assertEqual(given.headers["x-request-id"], ["order 17"])
        self.assertEqual(list(self.requests()), [*made_up, "order 17"])

        story = self.cat("logs", "--request", "order 17")
        self.assertEqual([(row["kind"], row["step"]) for row in story],
                         [("print", 2), ("assert", 2), ("request", 2)])
        record = story[-1]["value"]
        self.assertTrue(0 < record.pop("queue_seconds") < 60 and 0 < record.pop("run_seconds") < 60)
        self.assertEqual(record, {"status": 400, "code": "INVALID_ARGUMENT", "method": "predict",
                                  "protocol": "rest", "signature": "serving_default", "version": 1,
                                  "batch_size": 1, "outcome": "model_error"})
        self.assertRegex(self.call("cat", "logs", "--request", "order 17").stdout,
                         r"order 17: 400 predict .*\n +INVALID_ARGUMENT: assertion failed")
        self.assertEqual(self.curl(PREDICT, ONE, "-H", "X-Request-Id: " + "x" * 129).status, 400)

    def test_payloads_are_kept_for_failures_and_for_a_sample(self):
        self.serve('record_requests = "failures"', "sample_requests = 0.5")
        self.predict({"instances": [-3]}, "failed")
        self.predict({"instances": ["three"]}, "unreadable")
        for _ in range(100):
            self.predict()
        kept = {key: row["value"] for key, row in self.requests().items()}
        self.assertEqual(kept.pop("failed")["inputs"],
                         {"x": {"dtype": "float", "shape": [1], "elements": [-3]}})
        self.assertEqual(kept.pop("unreadable")["body"], '{"instances": ["three"]}')
        sampled = [
            value["outputs"]["y"]["elements"][0] for value in kept.values() if "inputs" in value
        ]
        self.assertEqual(set(sampled), {2.5})
        self.assertTrue(15 < len(sampled) < 85, len(sampled))

    def test_a_story_has_its_own_steps_taps_and_no_others(self):
        self.serve('taps = "scaled"')
        for name, x in [("a", 2.0), ("b", 4.0), ("c", 6.0)]:
            self.predict({"instances": [x]}, name)
        self.stop(self.daemon)
        for flags in ([], ["--merge"]):
            story = self.cat("logs", "--request=a", "--request=c", *flags)
            self.assertEqual([row["value"] for row in story if row["tag"] == "scaled/max"], [1, 3])
            self.assertEqual([row["text"] for row in story if row["kind"] == "print"],
                             ["[2]", "[6]"])
        for flags in ([], ["--latest"], ["--format=wide"]):
            done = self.call("export", "logs", "--request=a", "--request=c", "--tag=*/max", *flags)
            self.assertEqual([row.split(",")[-1] for row in done.stdout.split()[1:]], ["1", "3"])
        done = self.call("cat", "logs", "--request=d")
        self.assertEqual((done.stdout, done.stderr),
                         ("", "graphtap: found no record of request 'd'\n"))

    def test_a_summary_keeps_the_graphs_step_and_stays_with_its_request(self):
        graph = (placeholder("x", dims=[-1]) + constant("axis", "DT_INT32", "")
                 + node("sum", "Sum", "x", "axis") + node("writer", "SummaryWriter")
                 + node("step", "Cast", "sum", DstT="type: DT_INT64")
                 + constant("tag", "DT_STRING", 'string_val: "loss"')
                 + node("write", "WriteScalarSummary", "writer", "step", "tag", "sum")
                 + node("y", "Identity", "x", "^write"))
        self.publish("m/1", saved_model(graph, signature("serving_default", {"x": floats("x")},
                                                         {"y": floats("y")})))
        self.serve()
        for name, x in [("a", 1000), ("b", 0)]:
            self.predict({"instances": [x]}, name)
        self.stop(self.daemon)
        self.launch()
        self.predict({"instances": [2000]}, "c")
        self.assertEqual([row["step"] for row in self.cat("logs", "--tag", "loss")],
                         [1000, 0, 2000])
        self.assertEqual([[(row["tag"], row["step"]) for row in self.cat("logs", "--request", name)]
                          for name in "abc"],
                         [[("loss", 1000), ("request", 0)], [("loss", 0), ("request", 1)],
                          [("loss", 2000), ("request", 2)]])

    def test_without_a_config_a_bad_request_can_be_found_and_replayed(self):
        self.publish("m", line_model())
        self.launch("--model=m=m", "--logdir=logs", "--listen=127.0.0.1:0",
                    "--record-requests=failures")
        for name, rows in [("good", [1.0]), ("negative", [-1.0]), ("ragged", [1.0, [2.0]])]:
            self.predict({"instances": rows}, name)
        failures = self.cat("logs", "--failures")
        self.assertEqual([(row["kind"], row["request_id"]) for row in failures],
                         [("assert", "negative"), ("request", "negative"), ("request", "ragged")])
        self.assertIn("reproduced: it failed with INVALID_ARGUMENT at 'check'",
                      self.call("replay", "logs", "--request=negative").stdout)

    def test_with_recording_off_prints_still_carry_the_id(self):
        self.serve("record_requests = false")
        self.predict(request_id="a")
        self.assertEqual([(row["kind"], row["request_id"]) for row in self.cat()], [("print", "a")])


class PressureTest(ServiceCase):
    def test_overload_is_refused_at_once_and_a_deadline_cancels_the_step(self):
        self.serve("max_queued_requests = 2", top=["workers = 1"])
        held = [self.send(WAIT)]
        wait_until(lambda: self.jobs()["m"]["running_seconds"])
        held += [self.send(ONE), self.send(ONE)]
        wait_until(lambda: self.jobs()["m"]["queued"] == 2)
        refused = self.predict(request_id="extra")
        self.assertEqual((refused.status, refused.headers["Retry-After"]), (429, "1"))
        self.assertEqual(self.requests()["extra"]["value"]["code"], "RESOURCE_EXHAUSTED")
        self.daemon.kill()
        self.daemon.wait()

        self.serve('request_timeout = "200ms"', top=["workers = 1"])
        self.assertEqual(self.predict(WAIT, "slow").status, 504)
        self.assertEqual(self.requests()["slow"]["value"]["code"], "DEADLINE_EXCEEDED")
        self.assertIsNone(self.jobs()["m"]["running_seconds"])

    def test_a_slow_request_does_not_hold_up_quick_ones(self):
        self.serve(top=["workers = 2"])
        slow = self.send(WAIT)
        self.assertEqual({self.predict().status for _ in range(20)}, {200})
        self.predict(RELEASE)
        self.assertEqual(read_reply(slow).body, {"outputs": [2.0]})

    def batch(self, *rows):
        held = [self.send({"instances": row}, f"r{row[0]}") for row in rows]
        return [read_reply(connection) for connection in held]

    def test_a_batch_shares_a_step_and_one_failure_fails_one_request(self):
        self.serve("max_batch_size = 4", 'batch_wait = "1s"')
        self.assertEqual([reply.body["predictions"] for reply in self.batch([2], [4], [6], [8])],
                         [[3], [4], [5], [6]])
        self.assertEqual({row["value"]["batch_size"] for row in self.requests().values()}, {4})
        [shared] = self.cat("logs", "--kind", "print")
        self.assertEqual(sorted(shared["text"][1:-1].split()), ["2", "4", "6", "8"])
        for name in ("r2", "r8"):
            self.assertEqual(self.cat("logs", "--request", name)[0], shared)

        replies = self.batch([10], [-1], [12], [14])
        self.assertEqual([reply.status for reply in replies], [200, 400, 200, 200])
        self.assertIn("assertion failed: [-1]", replies[1].body["error"])
        said = self.cat("logs", "--kind", "print,assert")[1:]
        self.assertEqual(sorted((row["request_id"], row["kind"]) for row in said),
                         [("r-1", "assert"), *((f"r{x}", "print") for x in (-1, 10, 12, 14))])

        self.assertEqual(
            [reply.body["predictions"] for reply in self.batch([20, 22, 24], [26, 28])],
            [[12, 13, 14], [15, 16]])
        self.assertIn("signature 'wait' will not be batched", self.log())

    def test_neither_a_warm_up_nor_a_discarded_batch_uses_up_first_n(self):
        graph = line_graph().replace('["x", "zero"]', '["seen", "zero"]') + node(
            "seen", "Print", "x", "x", first_n="i: 2")
        self.publish("m/1", saved_model(graph, signature("serving_default", {"x": floats("x")},
                                                         {"y": floats("y")})))
        self.serve("max_batch_size = 2", 'batch_wait = "1s"')
        self.assertEqual([reply.status for reply in self.batch([7], [-8])], [200, 400])
        self.batch([9], [10])
        self.assertEqual(sorted(row["text"] for row in self.cat("logs", "--node", "seen")),
                         ["[-8]", "[7]"])

    def test_a_signature_that_mixes_its_rows_is_run_request_by_request(self):
        total = line_graph() + node("total", "Sum", "x", "axis")
        self.publish("m/1", saved_model(total, signature("serving_default", {"x": floats("x")},
                                                         {"y": ("total", "DT_FLOAT", None)})))
        self.serve("max_batch_size = 2", 'batch_wait = "1s"')
        held = [self.send({"inputs": [x]}) for x in (3, 4)]
        self.assertEqual([read_reply(each).body["outputs"] for each in held], [3, 4])


class HttpTest(ServiceCase):
    def test_bodies_may_be_gzipped_or_chunked_and_are_limited_after_gzip(self):
        self.serve(top=["[http]", 'max_body_bytes = "4KiB"'])
        zipped = ["-H", "Content-Encoding: gzip"]
        padded = json.dumps(ONE).encode() + b" " * 5000
        for body, flags, status in [
            (gzip.compress(json.dumps(ONE).encode()), zipped, 200),
            (ONE, ["-H", "Transfer-Encoding: chunked", "-H", "Expect: 100-continue"], 200),
            (b"\xef\xbb\xbf{\r\n \"instances\": [1]\r\n}\r\n", ["--http1.0"], 200),
            (padded, [], 413),
            (padded * 1000, ["-H", "Expect:"], 413),
            (padded, ["-H", "Transfer-Encoding: chunked"], 413),
            (gzip.compress(padded), zipped, 413),
            (gzip.compress(b"{}")[:-3], zipped, 400),
            (ONE, ["-H", "Content-Encoding: br"], 415),
            (ONE, ["-H", "Padding: " + "x" * 20000], 431),
            ('{"instances":' + "[" * 3000, [], 400),
        ]:
            with self.subTest(flags=str(flags)[:60], status=status):
                self.assertEqual(self.curl(PREDICT, body, *flags).status, status)

    def test_pipelined_requests_are_answered_in_order(self):
        self.serve()
        client = self.open_socket()
        post = b'POST /v1/models/m:predict HTTP/1.1\r\nContent-Length: 14\r\n\r\n{"inputs":[%d]}'
        client.sendall(post % 2 + post % 4 + b"HEAD /healthz HTTP/1.1\r\nConnection: close\r\n\r\n")
        self.assertRegex(client.makefile("rb").read(),
                         rb"(?s)\[3.0\]}HTTP.*\[4.0\]}HTTP/1.1 200 .*\r\n\r\n$")

    def test_slow_clients_and_extra_connections_are_turned_away(self):
        self.serve(top=["[http]", "max_connections = 2", "max_body_bytes = 100",
                        "max_buffered_bytes = 100"])
        first, second = self.open_socket(), self.open_socket()
        self.assertIn("2 connections", self.curl("/healthz").body)
        for client in (first, second):
            client.sendall(b"POST /v1/models/m:predict HTTP/1.1\r\nContent-Length: 99\r\n\r\n" +
                           bytes(60))
        ready, _, _ = select.select([first, second], [], [], 60)
        self.assertIn(b"max_buffered_bytes", ready[0].makefile("rb").read())
        self.daemon.kill()
        self.daemon.wait()

        self.serve(top=["[http]", 'client_timeout = "1s"'])
        silent, slow = self.open_socket(), self.open_socket()
        slow.sendall(b"POST /v1/models/m:predict HTTP/1.1\r\nContent-Le")
        self.assertIn(b"HTTP/1.1 408 ", slow.makefile("rb").read())
        self.assertEqual(silent.recv(1), b"")


class TrustTest(ServiceCase):
    def test_a_token_guards_the_model_routes_and_is_never_written_down(self):
        self.write("token", "\ufeffs3cret-one\r\n")
        self.serve('record_requests = "all"', top=['token_file = "token"'])

        def status(token):
            return self.curl(PREDICT, ONE, "-H", f"Authorization: Bearer {token}").status

        self.assertEqual(
            [status(each) for each in ("s3cret-one", "s3cret-on", "s3cret-ones3cret-one", "")],
            [200, 401, 401, 401])
        self.assertEqual([self.curl(path).status for path in ("/v1/models/m", "/healthz")],
                         [401, 200])
        self.write("token", "s3cret two")
        self.assertNotIn("s3cret", self.admin("reload", status=1).stderr)
        self.write("token", "s3cret-two")
        self.admin("reload")
        self.assertEqual([status("s3cret-one"), status("s3cret-two")], [401, 200])
        self.stop(self.daemon)
        for path in [self.daemon.err, *self.dir.glob("logs/m/*")]:
            self.assertNotIn(b"s3cret", path.read_bytes())

    def test_off_loopback_it_wants_a_token_or_to_be_told_otherwise(self):
        self.publish("m", line_model())
        self.write("token", "t")
        flags = ["--model", "m=m", "--logdir", "logs", "--listen", ":8501", "--check"]
        self.assertIn("needs a token_file", self.call(*flags, program=DAEMON, status=1).stderr)
        self.call(*flags, "--auth", "none", program=DAEMON)
        self.call(*flags, "--token-file", "token", program=DAEMON)

    def test_a_web_page_cannot_reach_it_by_a_name_or_origin_of_its_own(self):
        self.serve(top=["[http]", 'allowed_origins = ["https://app.example"]'])
        for header, status in [("Host: rebound.example", 403), ("Host: LOCALHOST:1", 200),
                               ("Host: [::1]:8501", 200), ("Origin: https://other.example", 403),
                               ("Origin: null", 403),
                               (f"Origin: http://127.0.0.1:{self.port}", 200)]:
            self.assertEqual(self.curl(PREDICT, ONE, "-H", header).status, status, header)
        for body, flags in [(ONE, []), (None, ["-X", "OPTIONS"])]:
            reply = self.curl(PREDICT, body, "-H", "Origin: https://app.example", *flags)
            self.assertEqual((reply.status, reply.headers["access-control-allow-origin"]),
                             (200, ["https://app.example"]))

"""KServe v2, as Triton's client uses it over HTTP and gRPC."""

import queue

import numpy as np
from client_case import LOOPBACK, ONE_X, ClientCase
from harness import DAEMON, PATIENCE_SECONDS, wait_until
from service import (WAIT, floats, identity_model, line_graph, line_model, node, placeholder,
                     saved_model, signature)
from test_manual import onnx_model
from tritonclient.utils import InferenceServerException

ARRAYS = {
    "DT_BOOL": np.array([[True], [False]]),
    "DT_STRING": np.array([b"", "é\n".encode()], dtype=object),
    "DT_FLOAT": np.float32([[0.1, np.nan, -np.inf]]),
    "DT_DOUBLE": np.array(1e300),
    "DT_HALF": np.float16([0.1, 65504]),
    **{f"DT_{name.upper()}": np.array([np.iinfo(name).min, np.iinfo(name).max], name)
       for bits in (8, 16, 32, 64) for name in (f"int{bits}", f"uint{bits}")},
}


class TritonClientTest(ClientCase):
    def assert_fails(self, triton, statuses, words, call, *args, **options):
        with self.assertRaises(InferenceServerException) as caught:
            call(*args, **options)
        self.assertIn(statuses[0 if triton.is_http else 1], caught.exception.status())
        self.assertIn(words, caught.exception.message())

    def test_every_datatype_comes_back_as_it_was_sent(self):
        self.publish("m/1", identity_model(**{name: name for name in ARRAYS}))
        self.serve()
        http, grpc = self.tritons()
        as_json = [
            http.api.InferRequestedOutput(f"{name}_out", binary_data=False) for name in ARRAYS
        ]
        empty = {name: np.zeros((2, 0, 3), array.dtype) for name, array in ARRAYS.items()}
        for triton, arrays, options in [
            (http, ARRAYS, {}), (grpc, ARRAYS, {}), (http, empty, {}), (grpc, empty, {}),
            (http, ARRAYS, {"as_json": True}), (http, ARRAYS, {"outputs": as_json}),
                *[(http, ARRAYS,
                   {"request_compression_algorithm": way, "response_compression_algorithm": way})
                  for way in ("gzip", "deflate")],
                *[(grpc, ARRAYS, {"compression_algorithm": way}) for way in ("gzip", "deflate")],
        ]:
            result = triton.infer(arrays, **options)
            for name, sent in arrays.items():
                got = result.as_numpy(f"{name}_out")
                if name == "DT_STRING" and "outputs" in options:
                    got = np.array([text.encode() for text in got], dtype=object)
                self.assertEqual(got.shape, sent.shape)
                np.testing.assert_array_equal(got, sent, f"{name} {options}")

    def test_it_learns_what_is_served(self):
        self.publish("m/7", line_model())
        self.serve()
        for triton in self.tritons():
            client = triton.client
            self.assertEqual(
                [client.is_server_live(), client.is_server_ready(), client.is_model_ready("m", "7"),
                 client.is_model_ready("m", "1"), client.is_model_ready("other")],
                [True, True, True, False, False])
            self.assertIn("binary_tensor_data", triton.ask("get_server_metadata")["extensions"])
            size = -1 if triton.is_http else "-1"
            self.assertEqual(triton.ask("get_model_metadata", "m"), {
                "name": "m", "versions": ["7"], "platform": "tensorflow_savedmodel",
                "inputs": [{"name": "x", "datatype": "FP32", "shape": [size]}],
                "outputs": [{"name": "y", "datatype": "FP32", "shape": [size]}]})
            index = triton.ask("get_model_repository_index")
            self.assertEqual(index if triton.is_http else index["models"],
                             [{"name": "m", "version": "7", "state": "READY"}])
        config = self.tritons()[0].ask("get_model_config", "m")
        self.assertEqual((config["max_batch_size"], config["input"]), (0, [{
            "name": "x", "data_type": "TYPE_FP32", "format": "FORMAT_NONE", "dims": [-1],
            "optional": False
        }]))

    def test_errors_have_tritons_codes(self):
        self.serve()
        bad, missing = ("400", "INVALID_ARGUMENT"), ("404", "NOT_FOUND")
        refused = "501", "UNIMPLEMENTED"
        for triton in self.tritons():
            for statuses, words, options in [
                (missing, "Request for unknown model: 'no' is not found", {"model": "no"}),
                (missing, "'m' version 9 is not found", {"model_version": "9"}),
                (bad, "assertion failed: [-3]", {"arrays": {"x": np.float32([-3])}}),
                (bad, "the model takes FP32", {"arrays": {"x": np.float64([1])}}),
                (bad, 'no input named "z". The signature takes x', {"arrays": {"z": ONE_X["x"]}}),
                (bad, 'no output named "z"', {"outputs": [triton.api.InferRequestedOutput("z")]}),
            ]:
                self.assert_fails(triton, statuses, words, triton.infer, **options)
            for call in (triton.client.load_model, triton.client.unload_model):
                self.assert_fails(triton, refused, "graphtap reload", call, "m")
        self.assertEqual(self.curl("/v2/models/m/infer").status, 405)

    def test_a_request_is_recorded_under_its_id_and_can_be_replayed(self):
        self.serve('record_requests = "all"')
        for triton, protocol in zip(self.tritons(), ("kserve-http", "kserve-grpc")):
            response = triton.infer(request_id=protocol).get_response()
            self.assertEqual(response["id"] if triton.is_http else response.id, protocol)
            triton.infer(request_id="1", headers={"x-request-id": f"{protocol} header"})
            record = self.requests()[protocol]["value"]
            self.assertEqual((record["protocol"], record["method"]), (protocol, "infer"))
            self.assertIn(f"{protocol} header", self.requests())
            self.assertIn("print", [row["kind"] for row in self.cat("logs", "--request", protocol)])
            self.assertIn("2.5", self.call("replay", "logs", "--request", protocol).stdout)
        last = {
            "inputs": [{"name": "x", "datatype": "FP32", "shape": [1], "data": [1]}], "id": "é\n"
        }
        self.assertEqual(
            self.curl("/v2/models/m/infer", last).headers["x-request-id"], [r"\xc3\xa9\n"])
        self.assertIn(r"\xc3\xa9\n", self.requests())

    def test_a_full_queue_is_unavailable_and_the_refusal_has_the_callers_id(self):
        self.serve("max_queued_requests = 1", top=["workers = 1"])
        self.send(WAIT)
        wait_until(lambda: self.jobs()["m"].get("running_seconds"))
        self.send(WAIT)
        wait_until(lambda: self.jobs()["m"]["queued"] == 1)
        for triton, name in zip(self.tritons(), "ab"):
            self.assert_fails(triton, ("503", "UNAVAILABLE"), "overloaded", triton.infer,
                              request_id=name)
            self.assertEqual(self.requests()[name]["value"]["code"], "UNAVAILABLE")

    def test_a_stream_answers_in_order_and_survives_an_error(self):
        self.serve()
        triton, results = self.tritons()[1], queue.Queue()
        triton.client.start_stream(lambda result, error: results.put(error or result))
        for name, model, x in [("a", "m", 2), ("b", "m", -1), ("c", "no", 2), ("d", "m", 4)]:
            triton.client.async_stream_infer(model, triton.inputs({"x": np.float32([x])}),
                                             request_id=name)
        a, b, c, d = (results.get(timeout=PATIENCE_SECONDS) for _ in range(4))
        self.assertEqual([a.as_numpy("y"), d.as_numpy("y"), d.get_response().id], [3, 4, "d"])
        self.assertTrue(d.get_response().parameters["triton_final_response"].bool_param)
        self.assertRegex(b.message() + c.message(), "assertion failed.*unknown model")
        self.stop(self.daemon)  # An open stream does not hold up a stop.
        self.assertNotIn("shutdown_timeout", self.log())

    def test_only_the_outputs_that_are_asked_for_are_computed(self):
        self.publish("m/1", saved_model(
            line_graph() + node("negated", "Neg", "x"),
            signature("only", {"x": floats("x")}, {"y": floats("y"), "n": floats("negated")})))
        self.serve('record_requests = "all"')
        for triton in self.tritons():
            result = triton.infer({"x": np.float32([-3])}, request_id="n",
                                  outputs=[triton.api.InferRequestedOutput("n")])
            self.assertEqual((result.as_numpy("n"), result.as_numpy("y")), (3, None))
            self.call("replay", "logs", "--request", "n")

    def test_a_mistake_in_one_config_fails_only_that_model_and_a_check_names_them_all(self):
        mistakes = {
            "input {": "config.pbtxt: line 1",
            "dynamic_batchng {}": "did you mean 'dynamic_batching'",
            "sequence_batching { control_input [ { name: 'START' } ] }": "keeps no state",
            'output { name: "y" label_filename: "../good/config.pbtxt" }': "outside the model",
            'output { name: "y" label_filename: "lost.txt" }': "lost.txt",
            'input { name: "x" data_type: TYPE_FP64 }': "in the model it is TYPE_FP32",
            'output { name: "z" }': "output 'z': the model has only y",
        }
        for name, config in [("good", ""), *enumerate(mistakes)]:
            self.write(f"repo/{name}/1/model.savedmodel/saved_model.pbtxt", line_model())
            self.write(f"repo/{name}/config.pbtxt", config)
        errors = self.call("--model-repository=repo", "--check", program=DAEMON, status=1).stderr
        self.launch("--model-repository=repo", *LOOPBACK)
        triton = self.tritons()[0]
        for row, words in zip(triton.ask("get_model_repository_index"), mistakes.values()):
            self.assertIn(words, row["reason"])
            self.assertIn(words, errors)
        self.assertEqual(triton.infer(model="good").as_numpy("y"), 2.5)

    def test_a_triton_repository_loads_as_it_is(self):
        for version in ("1", "2", "03", "notes"):
            self.write(f"repo/saved/{version}/model.savedmodel/saved_model.pbtxt",
                       line_model(len(version)))
        self.write(
            "repo/saved/config.pbtxt", """name: "saved" platform: "tensorflow_savedmodel"\r
            max_batch_size: 8 version_policy: { all { } }
            instance_group [ { count: 2, kind: KIND_CPU } ]
            input [ { name: "x", data_type: TYPE_FP32, dims: [ 1 ], reshape: { shape: [ ] } } ]
            output [ { name: "y", data_type: TYPE_FP32, dims: [ 1 ], reshape: { shape: [ ] } } ]
            model_warmup [ { batch_size: 1 } ] optimization { cuda { graph_spec: [] } }  # Don't [
            dynamic_batching { preferred_batch_size: [ 4, 8 ] max_queue_delay_microseconds: 100 }"""
        )
        self.write("repo/onnx/1/model.onnx/model.onnx", onnx_model())
        self.write("repo/frozen/1/net.pb", placeholder("in") + node("out", "Neg", "in"))
        self.write("repo/frozen/labels.txt", "cat\r\ndog\r\n")
        self.write(
            "repo/frozen/config.pbtxt", """backend: "tensorflow" default_model_filename: "net.pb"
            input { name: "in" data_type: TYPE_FP32 format: FORMAT_NCHW dims: 2 }
            output { name: "out" data_type: TYPE_FP32 dims: 2 label_filename: "labels.txt" }""")
        self.write("repo/script/1/model.py", "")
        self.write("repo/script/config.pbtxt", 'backend: "python"')
        self.launch("--model-repository", "repo", *LOOPBACK)
        index = self.tritons()[0].ask("get_model_repository_index")
        self.assertEqual([(row["name"], row["version"], row["state"]) for row in index], [
            ("frozen", "1", "READY"), ("onnx", "1", "READY"), ("saved", "1", "READY"),
            ("saved", "2", "READY"), ("script", "1", "UNAVAILABLE")])
        self.assertIn("asks for 'python'", index[-1]["reason"])
        for triton in self.tritons():
            self.assertEqual(
                triton.infer({"x": np.float32([[2], [4]])}, "saved").as_numpy("y").tolist(),
                [[2], [3]])
            self.assertEqual(
                list(map(int,
                         triton.ask("get_model_metadata", "saved")["inputs"][0]["shape"])), [-1, 1])
            self.assertEqual(
                triton.infer({"input": np.float32([5])}, "onnx").as_numpy("output"), -5)
            top = triton.infer({"in": np.float32([3, 1])}, "frozen",
                               outputs=[triton.api.InferRequestedOutput("out", class_count=1)])
            self.assertEqual(top.as_numpy("out").tolist(), [b"-1.000000:1:dog"])

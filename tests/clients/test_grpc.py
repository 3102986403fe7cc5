"""TensorFlow Serving's gRPC services, and gRPC's own, with grpcio and grpcurl."""

import contextlib
import json
import struct
import threading

import grpc
from certificates import issue, ssl_config
from client_case import GRPCURL, LOOPBACK, PREDICTION, ClientCase, predict_x
from harness import PATIENCE_SECONDS, constant, wait_until
from incidents import TRACE, TRACEPARENT
from prediction import (DT_FLOAT, example, examples_input, float_tensor, floats_of, model_spec,
                        number, outputs_of, parse, predict_request, tensor, text)
from records import field
from service import (ONE, RELEASE, identity_model, line_model, node, placeholder, saved_model,
                     signature)

HEALTH = "/grpc.health.v1.Health/"
WAITING = predict_x(1, signature="wait")


def examples_model():
    """Regresses to the feature x, and classifies with it as the one score."""
    strings = {"inputs": ("examples", "DT_STRING", [-1])}
    return saved_model(
        placeholder("examples", "DT_STRING", [-1]) + constant("key", "DT_STRING", 'string_val: "x"')
        + constant("names", "DT_STRING", "tensor_shape { dim { size: 0 } }")
        + constant("default", "DT_FLOAT", "tensor_shape { dim { size: 0 } }")
        + node("x", "ParseExample", "examples", "names", "key", "default", Nsparse="i: 0",
               Ndense="i: 1", sparse_types="list {}", Tdense="list { type: DT_FLOAT }",
               dense_shapes="list { shape { dim { size: 1 } } }"),
        signature("regress", strings, {"outputs": ("x", "DT_FLOAT", [-1, 1])}, "regress"),
        signature("classify", strings, {"scores": ("x", "DT_FLOAT", [-1, 1])}, "classify"))


class PredictionTest(ClientCase):
    def grpcurl(self, *words, data=None):
        sending = ["-d", json.dumps(data)] if data is not None else []
        return self.call("-plaintext", *sending, f"127.0.0.1:{self.grpc_port}", *words,
                         program=GRPCURL).stdout

    def test_a_reply_has_typed_values_and_names_what_ran(self):
        self.publish("m/3", line_model(3))
        self.publish("m/4", line_model(4))
        self.serve("labels = { old = 3 }", 'record_requests = "all"')
        reply, call = self.channel().unary_unary(PREDICTION + "Predict").with_call(
            predict_x(2, 4), metadata=[("x-request-id", "first")])
        self.assertEqual(floats_of(reply), [5, 6])
        spec = parse(parse(reply)[2][0])
        self.assertEqual((spec[1], parse(spec[2][0])[1], spec[3]),
                         ([b"m"], [4], [b"serving_default"]))
        self.assertIn(("x-request-id", "first"), call.initial_metadata())
        self.assertEqual(self.requests()["first"]["value"]["protocol"], "grpc")
        self.call("replay", "logs", "--request", "first")
        for choice in ({"version": 3}, {"label": "old"}):
            self.assertEqual(floats_of(self.rpc(predict_x(2, **choice))), [4])
        wait_until(lambda: 'API="Predict",entrypoint="GRPC"} 3' in self.curl(
            "/monitoring/prometheus/metrics").body)

    def test_a_trace_and_the_named_metadata_are_recorded(self):
        self.serve('record_headers = ["X-Customer"]')
        self.channel().unary_unary(PREDICTION + "Predict")(predict_x(2), metadata=[
            ("traceparent", TRACEPARENT), ("x-customer", "ann"), ("x-other", "hidden")])
        [row] = self.cat("logs", "--trace-id", TRACE, "--kind", "request")
        self.assertEqual(row["headers"], {"x-customer": "ann"})

    def test_errors_have_its_codes(self):
        self.serve()
        x = {"x": float_tensor(1)}
        for code, words, message in [
            ("INVALID_ARGUMENT", "Missing ModelSpec", b""),
            ("INVALID_ARGUMENT", "not a PredictRequest", b"\xff"),
            ("NOT_FOUND", "Latest(no)", predict_x(1, name="no")),
            ("NOT_FOUND", "Specific(m, 0)", predict_x(1, version=0)),
            ("INVALID_ARGUMENT", "label: new", predict_x(1, label="new")),
            ("FAILED_PRECONDITION", '"k" not found', predict_x(1, signature="k")),
            ("INVALID_ARGUMENT", "lacks the input 'x'", predict_request({})),
            ("INVALID_ARGUMENT", "asked for twice", predict_request(x, ["y", "y"])),
            ("INVALID_ARGUMENT", "its dtype is int32", predict_request({"x": tensor(3, [], b"")})),
            ("INVALID_ARGUMENT", "filled in is 64 MiB",
             predict_request({"x": tensor(DT_FLOAT, [2**31], b"")})),
            ("INVALID_ARGUMENT", "assertion failed: [-3]", predict_x(-3)),
            ("NOT_FOUND", "...TRUNCATED", predict_x(1, name="n" * 20_000)),
        ]:
            self.assert_refused(code, words, message)
        self.assert_refused("UNIMPLEMENTED", "graphtap reload", b"",
                            "/tensorflow.serving.ModelService/HandleReloadConfigRequest")
        self.assert_refused("RESOURCE_EXHAUSTED", "64 KiB", bytes(100_000), HEALTH + "Check",
                            compression=grpc.Compression.Gzip)
        with_unknown_group = field(1, text(1, "m") + b"\x7b\x7c")
        self.rpc(with_unknown_group, "/tensorflow.serving.ModelService/GetModelStatus")
        self.assert_refused("UNIMPLEMENTED", "no method /a/b", b"", "/a/b")

    def test_classify_regress_and_both_at_once(self):
        def values(result):
            return [struct.unpack("<f", parse(row)[1][0])[0] for row in parse(result)[1]]

        def scores(result):
            return [
                struct.unpack("<f",
                              parse(parse(row)[1][0])[2][0])[0] for row in parse(result)[1]
            ]
        self.publish("m/1", examples_model())
        self.serve()
        given = examples_input([example(x=1), example()], context=example(x=9))
        reply = self.rpc(model_spec(signature="regress") + given, PREDICTION + "Regress")
        self.assertEqual(values(parse(reply)[1][0]), [1, 9])
        reply = self.rpc(model_spec(signature="classify") + given, PREDICTION + "Classify")
        self.assertEqual(scores(parse(reply)[1][0]), [1, 9])
        tasks = b"".join(
            field(1,
                  model_spec(signature=name) + text(2, f"tensorflow/serving/{name}"))
            for name in ("classify", "regress"))
        first, second = map(parse, parse(self.rpc(tasks + given, PREDICTION + "MultiInference"))[1])
        self.assertEqual((scores(first[2][0]), values(second[3][0])), ([1, 9], [1, 9]))
        self.assert_refused("INVALID_ARGUMENT", "at least one example", tasks,
                            PREDICTION + "MultiInference")
        self.assert_refused("INVALID_ARGUMENT", "not found",
                            model_spec() + given, PREDICTION + "Regress")

    def test_grpcurl_finds_and_calls_every_service_by_reflection(self):
        self.serve()
        services = self.grpcurl("list").split()
        self.assertEqual(len(services), 5)
        for service in services:
            self.assertIn("rpc ", self.grpcurl("describe", service))
        spec = {"model_spec": {"name": "m"}}
        x = {"dtype": "DT_FLOAT", "tensor_shape": {"dim": [{"size": 1}]}, "float_val": [4]}
        for method, data, words in [
            ("tensorflow.serving.PredictionService/Predict", {**spec, "inputs":
                                                              {"x": x}}, '"floatVal":[4]'),
            ("tensorflow.serving.PredictionService/GetModelMetadata",
             {**spec, "metadata_field": ["signature_def"]}, 'tensorflow.serving.SignatureDefMap"'),
            ("tensorflow.serving.ModelService/GetModelStatus", spec,
             '"version":"1","state":"AVAILABLE"'), ("grpc.health.v1.Health/Check", {}, '"SERVING"'),
            ("inference.GRPCInferenceService/ModelInfer", {
                "model_name":
                "m", "inputs": [{
                    "name": "x", "datatype": "FP32", "shape": [1], "contents":
                    {"fp32_contents": [4]}
                }]
            }, '"rawOutputContents":["AACAQA=="]'),
        ]:
            self.assertIn(words, "".join(self.grpcurl(method, data=data).split()))

    def test_a_deadline_and_a_cancellation_stop_the_step(self):
        self.serve('request_timeout = "1h"', top=["workers = 1"])
        channel = self.channel()
        self.rpc(predict_x(1), channel=channel)
        late = ["late1", "late2", "late3"]
        for name in late:
            self.assert_refused("DEADLINE_EXCEEDED", "", WAITING, channel=channel, timeout=0.5,
                                metadata=[("x-request-id", name)])
        call = channel.unary_unary(PREDICTION + "Predict").future(
            WAITING, metadata=[("x-request-id", "gone")])
        wait_until(lambda: (job := self.jobs()["m"])["steps"] == 4 and job.get("running_seconds"))
        call.cancel()
        self.assertEqual(floats_of(self.rpc(predict_x(1))), [2.5])  # The one worker is free again.
        records = self.requests()
        # A call that a busy machine delays on its way looks cancelled just before its deadline.
        self.assertIn("DEADLINE_EXCEEDED", [records[name]["value"]["code"] for name in late])
        self.assertEqual(records["gone"]["value"]["code"], "CANCELLED")
        self.assertEqual({records[name]["value"]["outcome"] for name in (*late, "gone")},
                         {"abandoned"})
        self.assertNotIn("failed", self.log())

    def test_requests_of_every_protocol_share_a_batch(self):
        self.serve("max_batch_size = 4", 'batch_wait = "1s"', top=["workers = 1"])

        def fill_a_batch():
            rest = self.send(ONE, "rest")
            predicting = self.channel().unary_unary(PREDICTION + "Predict").future(
                predict_x(4), metadata=[("x-request-id", "grpc")])
            http, other = self.tritons()
            thread = threading.Thread(target=other.infer, kwargs={"request_id": "kserve-grpc"})
            thread.start()
            self.assertEqual(http.infer(request_id="kserve-http").as_numpy("y"), 2.5)
            thread.join()
            self.assertEqual((floats_of(predicting.result()), rest.getresponse().status),
                             ([4], 200))
            return [row["value"]["batch_size"] for row in self.requests().values()] == [4] * 4
        wait_until(fill_a_batch)

    def test_the_token_guards_all_but_the_health_checks_and_a_reload_replaces_it(self):
        self.write("token", "old")
        self.serve(top=['token_file = "token"'])
        reflection = "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"
        for method in (PREDICTION + "Predict", "/inference.GRPCInferenceService/ModelReady",
                       reflection):
            self.assert_refused("UNAUTHENTICATED", "Bearer TOKEN", b"", method)
        self.assertEqual(self.curl("/v2/models/m/ready").status, 401)
        self.assertEqual(self.rpc(b"", HEALTH + "Check"), number(1, 1))
        self.assertEqual([triton.client.is_server_ready() for triton in self.tritons()],
                         [True, True])
        old, new = ([("authorization", f"Bearer {word}")] for word in ("old", "new"))
        self.rpc(predict_x(1), metadata=old)
        self.assert_refused("PERMISSION_DENIED", "origin", b"",
                            metadata=old + [("origin", "https://a.example")])
        self.write("token", "new")
        self.admin("reload")
        self.assert_refused("UNAUTHENTICATED", "wrong", predict_x(1), metadata=old)
        self.rpc(predict_x(1), metadata=new)

    def test_the_limits_of_http_hold(self):
        self.serve(top=['http = { max_body_bytes = "1MB", max_connections = 2 }', "workers = 4"])
        channel = self.channel()
        large = predict_request({"x": tensor(DT_FLOAT, [300_000], field(4, bytes(1_200_000)))})
        self.assert_refused("RESOURCE_EXHAUSTED", "larger than max", large, channel=channel)
        self.assert_refused("RESOURCE_EXHAUSTED", "over its limit", large, channel=channel,
                            compression=grpc.Compression.Gzip)
        waiting = [channel.unary_unary(PREDICTION + "Predict").future(WAITING) for _ in range(2)]
        wait_until(lambda: self.jobs()["m"].get("running_seconds"))
        second = self.channel()

        def is_full():
            try:
                self.rpc(predict_x(1), channel=second)
            except grpc.RpcError as error:
                return "2 calls at once" in error.details()
        wait_until(is_full)
        self.assert_refused("UNAVAILABLE", "", b"", HEALTH + "Check")  # That is a third connection.
        for _ in waiting:
            self.predict(RELEASE)
        self.assertEqual([floats_of(call.result()) for call in waiting], [[2], [2]])

    def test_a_message_that_never_comes_frees_its_place(self):
        self.serve(top=['http = { client_timeout = "200ms", max_body_bytes = "1KB" }'])
        never = threading.Event()
        self.addCleanup(never.set)
        with self.assertRaisesRegex(grpc.RpcError, "came too slowly"):
            self.channel().stream_unary(PREDICTION + "Predict")(iter(never.wait, True))

    def test_replies_that_nobody_reads_make_way_for_others(self):
        self.publish("m/1", identity_model(x="DT_FLOAT"))
        self.serve(top=['http = { max_body_bytes = "1MB", max_buffered_bytes = "1MB" }'])
        channel = self.channel(options=[("grpc.http2.bdp_probe", 0)])
        large = predict_request({"x": tensor(DT_FLOAT, [8_000_000], b"")})
        unread = channel.unary_stream(PREDICTION + "Predict")(large, timeout=PATIENCE_SECONDS)
        unread.initial_metadata()  # The reply has begun.

        def is_answered():
            with contextlib.suppress(grpc.RpcError):
                return self.rpc(predict_x(1))
        wait_until(is_answered)
        self.assertRaises(grpc.RpcError, list, unread)

    def test_a_stop_is_clean_when_a_queued_requests_caller_has_gone(self):
        self.serve("max_batch_size = 2", 'batch_wait = "1s"')
        channel = self.channel()
        call = channel.unary_unary(PREDICTION + "Predict").future(predict_x(1))
        wait_until(lambda: self.jobs()["m"]["queued"] or call.done())
        channel.close()
        self.stop(self.daemon)
        self.assertEqual(len(self.requests()), 1)

    def test_a_watcher_hears_of_each_change_and_a_stop_answers_what_runs(self):
        self.serve('request_timeout = "2s"')
        channel = self.channel()
        self.assert_refused("NOT_FOUND", "", text(1, "other"), HEALTH + "Check")
        watch = channel.unary_stream(HEALTH + "Watch")(text(1, "PredictionService"),
                                                       timeout=PATIENCE_SECONDS)
        for command, status in [(None, 1), ("pause", 2), ("resume", 1)]:
            if command:
                self.admin("job", command, "m")
            self.assertEqual(next(watch), number(1, status))
        running = channel.unary_unary(PREDICTION + "Predict").future(WAITING)
        wait_until(lambda: self.jobs()["m"].get("running_seconds"))
        self.stop(self.daemon)
        self.assertEqual(next(watch), number(1, 2))
        self.assertIn("request_timeout of 2s", running.exception().details())

    def test_its_flags_give_a_socket_and_tensor_content(self):
        self.publish("m/1", line_model())
        self.launch("--port=0", "--grpc_socket_path=grpc.sock", "--model_name=m",
                    "--model_base_path=m", "--enable_serialization_as_tensor_content")
        (self.dir / "grpc.sock").stat()
        reply = self.rpc(predict_x(4), channel=self.channel(target=f"unix:{self.dir}/grpc.sock"))
        self.assertEqual(outputs_of(reply)["y"][4], [struct.pack("<f", 4)])
        self.stop(self.daemon)
        self.assertFalse((self.dir / "grpc.sock").exists())

    def test_its_ssl_file_covers_grpc_and_a_reload_renews_it_under_a_running_call(self):
        def channel(root, client=None):
            files = [f"{root}.crt"] + ([f"{client}.key", f"{client}.crt"] if client else [])
            return self.channel(
                grpc.ssl_channel_credentials(*((self.dir / f).read_bytes() for f in files)))
        for name, issuer in [("ca", None), ("next_ca", None), ("server", "ca"), ("next", "next_ca"),
                             ("client", "ca")]:
            issue(self.dir, name, issuer)
        self.write("ssl.config", ssl_config(self.dir, "server", client_ca="ca"))
        self.publish("m/1", line_model())
        self.write("batching", "max_batch_size { value: 1 } num_batch_threads { value: 3 }")
        self.launch("--model_name=m", "--model_base_path=m", "--ssl_config_file=ssl.config",
                    "--enable_batching", "--batching_parameters_file=batching", *LOOPBACK)
        for refused in (self.channel(), channel("ca")):
            self.assert_refused("UNAVAILABLE", "", predict_x(1), channel=refused)
        old = channel("ca", "client")
        running = old.unary_unary(PREDICTION + "Predict").future(WAITING)
        large = predict_request({"x": tensor(DT_FLOAT, [100_000], field(4, bytes(400_000)))})
        self.assertEqual(floats_of(self.rpc(large, channel=old)), [2] * 100_000)

        self.write("ssl.config", ssl_config(self.dir, "next", client_ca="ca"))
        self.call("reload", "--logdir", "logs")
        self.rpc(predict_x(1), channel=channel("next_ca", "client"))
        self.assertEqual(self.predict(RELEASE).status,
                         200)  # REST stays plain, as its clients expect.
        self.assertEqual(floats_of(running.result()), [2])
        self.stop(self.daemon)

"""TensorFlow Serving's command line and files, and a Triton repository, as graphtapd's config."""

import os
import re
import tomllib

from harness import DAEMON, wait_until
from service import ONE, ServiceCase, line_model

LOOPBACK = ["--listen=127.0.0.1:0", "--grpc-listen=127.0.0.1:0"]


def models_config(*entries):
    return "model_config_list {\n%s}\n" % "".join(f"  config {{ {entry} }}\n" for entry in entries)


class FlagsTest(ServiceCase):
    def setUp(self):
        super().setUp()
        self.publish("m/1", line_model(1))
        self.publish("m/2", line_model(2))

    def printed(self, *flags, **variables):
        done = self.call("--print-config", *flags, program=DAEMON, env={**os.environ, **variables})
        self.warnings = done.stderr
        self.write("elsewhere/c.toml", done.stdout)
        self.call("--config", "elsewhere/c.toml", "--check", program=DAEMON)
        return tomllib.loads(done.stdout)

    def refusal(self, *flags, status=2):
        return self.call("--check", "--model_base_path=m", *flags, program=DAEMON,
                         status=status).stderr

    def test_the_flags_and_their_files_become_a_config_that_loads(self):
        self.write("models.config", "\ufeff# Ours\r\n" + models_config(
            'name: "a" base_path: "m" model_platform: "tensorflow" '
            "model_version_policy { specific { versions: 1 versions: 2 } } "
            'version_labels { key: "very stable" value: 1 }',
            "name: 'b' base_path: 'm' model_type: TENSORFLOW model_version_policy { all {} }"))
        self.write(
            "batching.config", "max_batch_size { value: 32 } batch_timeout_micros { value: 500 }"
            " max_enqueued_batches { value: 4 } num_batch_threads { value: 3 }"
            " allowed_batch_sizes: 32")
        self.write("monitoring.config", 'prometheus_config { enable: true, path: "/numbers" }')
        config = self.printed(
            "--port=9000", "--rest_api_port=9001", "--model_name=overridden", "--auth", "none",
            "--model_config_file=models.config", "--model_config_file_poll_wait_seconds=60",
            "--enable_batching=true", "--batching_parameters_file=batching.config",
            "--monitoring_config_file=monitoring.config", "--file_system_poll_wait_seconds=0",
            "--rest_api_timeout_in_ms=1500", "--tensorflow_intra_op_parallelism=1",
            "--ssl_config_file=",
            "--grpc_channel_arguments=grpc.max_connection_age_ms=9,"
            "grpc.max_receive_message_length=-1",
            "--max_num_load_retries=1", "--max_num_load_retries=2", "--some_later_flag")
        shared = {
            "model": str(self.dir / "m"), "serve": True, "request_timeout": "1500ms",
            "grpc_timeout": "10m", "poll_every": "0s", "threads": 1, "max_batch_size": 32,
            "batch_wait": "500us", "max_queued_requests": 128
        }
        self.assertEqual(
            config, {
                "logdir":
                str(self.dir / "logs"), "listen":
                ":9001", "grpc_listen":
                ":9000", "auth":
                "none", "reload_every":
                "60s", "workers":
                3, "http": {"max_body_bytes": str(2**30), "serving_metrics_path": "/numbers"
                            }, "grpc": {"channel_arguments": {"grpc.max_connection_age_ms": "9"}},
                "job": [{"name": "a", "versions": [1, 2], "labels": {"very stable": 1}, **shared},
                        {"name": "b", "versions": "all", **shared}]
            })
        self.assertEqual(re.findall(r"(\S+) has no meaning", self.warnings),
                         ["--max_num_load_retries", "--some_later_flag", "allowed_batch_sizes"])

    def test_the_defaults_are_those_of_the_program_or_of_its_image(self):
        def summary(config):
            return config.get("listen"), config["grpc_listen"], config["job"][0]["name"]
        self.assertEqual(summary(self.printed("--model_base_path=m", "--auth=none")),
                         (None, ":8500", "default"))
        image = {"MODEL_NAME": "m", "MODEL_BASE_PATH": str(self.dir)}
        self.assertEqual(summary(self.printed("--auth=none", **image)), (":8501", ":8500", "m"))
        self.assertEqual(
            summary(self.printed("--auth=none", "--rest_api_port=80", "--model_name=n", **image)),
            (":80", ":8500", "n"))

    def test_a_stray_model_name_opens_no_port_outside_the_image(self):
        flags = ["--model_base_path", "m", "--auth=none"]
        self.assertNotIn("listen", self.printed(*flags, MODEL_NAME="other"))
        self.assertIn("listen", self.printed(*flags, MODEL_NAME="other", GRAPHTAP_IMAGE="1"))

    def test_nothing_that_guards_access_is_ignored(self):
        self.assertRegex(self.refusal(status=1), "reach 0.0.0.0:8500.*--token-file.*--auth none")
        for flag, words in [("--use_alts_credentials", "may guard access"),
                            ("--require_client_cert=true", "may guard access"),
                            ("--ssl_config_fle=x", "did you mean 'ssl_config_file'"),
                            ("--ssl_config_file", "needs a value"),
                            ("--port=eighty", "must be a whole number"),
                            ("--batching_parameters_file=x", "needs --enable_batching"),
                            ("--config=c.toml", "do not go with --config")]:
            self.assertIn(words, self.refusal(flag))
        self.write("ssl.config", "client_verfy: true")
        self.assertIn("ssl.config: line 1",
                      self.refusal("--ssl_config_file=ssl.config", *LOOPBACK, status=1))

    def test_a_polled_file_adds_and_removes_models_and_a_bad_one_changes_nothing(self):
        first = 'name: "m" base_path: "m" model_platform: "tensorflow"'
        self.write("models.config", models_config(first))
        self.launch("--model_config_file=models.config", "--model_config_file_poll_wait_seconds=1",
                    "--grpc_max_threads=4", *LOOPBACK)
        self.write("models.config", "")
        wait_until(lambda: "models.config has no model_config_list" in self.log())
        self.assertEqual(self.predict().body, {"predictions": [2.5]})
        self.write(
            "next",
            models_config('name: "n" base_path: "m" version_labels { key: "old" value: 1 }',
                          'name: "late" base_path: "missing"')).rename(self.dir / "models.config")
        wait_until(lambda: self.predict().status == 404)
        self.assertEqual(self.predict(path="n/labels/old").body, {"predictions": [1.5]})
        self.stop(self.daemon)
        self.assertEqual(
            [self.log().count(words) for words in ("no meaning", "not reloaded", "reloaded:")],
            [1, 1, 1])

    def test_a_job_that_looks_only_once_takes_a_new_version_at_a_reload(self):
        self.serve('poll_every = "0s"', "[[job]]", 'name = "polled"', 'model = "m"', "serve = true")
        self.publish("m/3", line_model(3))
        wait_until(lambda: self.jobs()["polled"]["versions"] == [3])
        self.assertEqual(self.jobs()["m"]["versions"], [2])
        self.admin("reload")
        self.assertEqual(self.jobs()["m"]["versions"], [3])

    def test_its_metrics_path_has_its_names_and_needs_the_models_token(self):
        self.write("monitoring.config", "prometheus_config { enable: true }")
        self.write("token", "word")
        self.launch("--model_name=m", "--model_base_path=m",
                    "--monitoring_config_file=monitoring.config", "--token-file=token", *LOOPBACK)
        bearer = ["-H", "Authorization: Bearer word"]
        for body in (ONE, ONE, {"instances": [-1]}):
            self.curl("/v1/models/m:predict", body, *bearer)
        self.assertEqual(self.curl("/monitoring/prometheus/metrics").status, 401)
        text = self.curl("/monitoring/prometheus/metrics", None, *bearer).body
        for line in [
                'request_count{model_name="m",status="OK"} 2',
                'request_count{model_name="m",status="INVALID_ARGUMENT"} 1',
                'request_latency_count{model_name="m",API="predict",entrypoint="REST"} 2',
                'runtime_latency_bucket{model_name="m",API="Predict",runtime="TF1",le="+Inf"} 2'
        ]:
            self.assertIn(f"\n:tensorflow:serving:{line}\n", text)
        self.assertNotIn("graphtap_", text)

    def test_cors_opens_the_models_to_every_site_but_not_the_records(self):
        self.launch("--model_name=m", "--model_base_path=m", "--rest_api_enable_cors_support",
                    *LOOPBACK)
        origin = ["-H", "Origin: https://site.example"]
        self.assertEqual(
            self.curl("/v1/models/m:predict", ONE, *origin).headers["access-control-allow-origin"],
            ["https://site.example"])
        self.assertEqual(self.curl("/api/runs", None, *origin).status, 403)

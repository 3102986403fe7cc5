"""Models in an object store."""

import json
import tempfile
import time
import unittest
import uuid

from harness import DAEMON, job, wait_until
from service import ServiceCase, line_graph, line_model
from stores import WEED, Relay, Seaweed, environment


@unittest.skipUnless(WEED, "SKIPPED: SeaweedFS is not installed")
class BucketModelTest(ServiceCase):
    @classmethod
    def setUpClass(cls):
        cls.store = Seaweed(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.addClassCleanup(cls.store.kill)

    def setUp(self):
        super().setUp()
        self.relay = Relay(self.store.port)
        self.addCleanup(self.relay.close)
        self.env = environment(self.relay.port, self.dir)
        self.prefix = f"logs/{uuid.uuid4().hex}"

    def upload(self, key, text):
        self.assertEqual(self.store.curl("PUT", f"{self.prefix}/{key}", text.encode())[0], 200)

    def serve_bucket(self, *lines, url=None):
        self.configure(
            job("m", url or f"s3://{self.prefix}", "serve = true", 'poll_every = "1s"', *lines))
        self.launch(env=self.env)

    def offset(self):
        return self.predict({"instances": [0]}).body.get("predictions", [None])[0]

    def downloads(self):
        return [path.split(self.prefix)[1] for method, path, *_ in self.relay.requests
                if method == "GET" and "list-type" not in path]

    def cached(self):
        return sorted(path.parent.name
                      for path in self.dir.glob("logs/.state/bucket-cache/m/*/files/*/saved*"))

    def test_versions_come_and_go_and_only_those_that_are_wanted_are_fetched(self):
        for version in (1, 2):
            self.upload(f"{version}/saved_model.pbtxt", line_model(version))
        self.upload("2/logs/events.out.tfevents.1", "not for the logdir")
        self.serve_bucket('record_requests = "all"')
        self.assertEqual((self.offset(), self.downloads()), (2, ["/2/saved_model.pbtxt"]))
        for version in (3, 4):
            self.predict(request_id="before")
            self.upload(f"{version}/saved_model.pbtxt", line_model(version))
            wait_until(lambda: self.offset() == version)
        wait_until(lambda: self.cached() == ["3", "4"])
        self.call("replay", "logs", "--request", "before")

        self.upload("4/saved_model.pbtxt", line_model(5))  # Another model of the same size.
        wait_until(lambda: self.offset() == 5)
        self.store.curl("DELETE", f"{self.prefix}/4/saved_model.pbtxt")
        wait_until(lambda: self.offset() == 3)
        self.assertEqual(len(self.downloads()), 4)

    def test_the_copy_serves_through_an_outage_and_a_restart_but_only_for_its_own_address(self):
        self.upload("1/saved_model.pbtxt", line_model(1))
        self.serve_bucket()
        self.relay.spoil = lambda *_: 403
        wait_until(lambda: "cannot list" in self.log())
        self.assertEqual(self.offset(), 1)
        self.stop(self.daemon)
        self.serve_bucket(url=f"s3://{self.prefix}-other")
        self.assertEqual(self.predict().status, 404)
        self.stop(self.daemon)

        self.serve_bucket()
        self.assertEqual(self.offset(), 1)
        self.upload("2/saved_model.pbtxt", line_model(2))
        self.relay.spoil = lambda method, path, body: body
        wait_until(lambda: self.offset() == 2)
        wait_until(lambda: "can be read again" in self.log())

    def test_a_version_that_is_fetched_only_in_part_is_not_loaded(self):
        self.upload("1/saved_model.pbtxt", line_model(1))
        self.upload("2/assets/first", "a")
        self.upload("2/saved_model.pbtxt", line_model(2))
        self.upload("2/zzz", "z")
        self.relay.spoil = lambda method, path, body: 403 if path.endswith("zzz") else body
        self.serve_bucket()
        self.assertEqual(self.offset(), 1)
        self.assertIn("zzz", json.loads(self.curl("/v1/models/m/versions/2").body)
                      ["model_version_status"][0]["status"]["error_message"])
        self.relay.spoil = lambda method, path, body: body
        wait_until(lambda: self.offset() == 2)

    def test_a_long_download_takes_turns_with_the_other_work(self):
        def slowly(method, path, body):
            if "list-type" not in path and len(self.downloads()) == 1:
                time.sleep(2.1)  # The store is slow for longer than a download's turn.
            return body
        self.upload("1/saved_model.pbtxt", line_model(1))
        self.serve_bucket()
        self.relay.spoil = slowly
        self.upload("2/saved_model.pbtxt", "#" * 9_000_000 + "\n" + line_model(2))
        wait_until(lambda: self.offset() == 2)
        requests = [path for _, path, *_ in self.relay.requests]
        parts = [
            index for index, path in enumerate(requests) if path.endswith("2/saved_model.pbtxt")
        ]
        self.assertTrue(any("list-type" in path for path in requests[parts[0]:parts[-1]]))
        self.assertLess(sum(size for *_, size in self.relay.requests), 10_000_000)

    def test_a_lone_file_a_lone_model_and_a_repository_work_too(self):
        self.upload("graph.pbtxt", line_graph(7))
        self.serve_bucket('outputs = { y = "y" }', url=f"gs://{self.prefix}/graph.pbtxt")
        self.assertEqual(self.offset(), 7)
        self.stop(self.daemon)
        self.upload("lone/saved_model.pbtxt", line_model(8))
        self.serve_bucket(url=f"s3://{self.prefix}/lone/")
        self.assertEqual(self.offset(), 8)
        self.stop(self.daemon)
        self.upload("repository/m/config.pbtxt", "version_policy { specific { versions: 1 } }")
        for version in (1, 2):
            self.upload(f"repository/m/{version}/model.savedmodel/saved_model.pbtxt",
                        line_model(version))
        self.launch(f"--model-repository=s3://{self.prefix}/repository", "--listen=127.0.0.1:0",
                    "--grpc-listen", "", env=self.env)
        self.assertEqual(self.offset(), 1)

    def test_a_check_names_a_missing_model_and_leaves_no_copy(self):
        flags = ["--check", f"--model=m=s3://{self.prefix}", "--logdir=logs"]
        env = {**self.env, "TMPDIR": str(self.dir)}
        self.assertIn(f"no object at or under s3://{self.prefix}",
                      self.call(*flags, program=DAEMON, env=env, status=1).stderr)
        self.upload("1/saved_model.pbtxt", line_model())
        self.call(*flags, program=DAEMON, env=env)
        self.assertEqual(list(self.dir.iterdir()), [])

"""Who can read the records, and what of a caller's they hold."""

import os
import pwd
import struct
import unittest

import records
from dashboards import DashboardCase
from harness import constant, job, wait_until
from service import floats, node, placeholder, saved_model, signature

NOBODY = pwd.getpwnam("nobody")


@unittest.skipUnless(os.geteuid() == 0, "SKIPPED: only root can act as another user")
class OtherUserTest(DashboardCase):
    def as_nobody(self, path, *flags, host="127.0.0.1"):
        done = self.call("-qsS", "--noproxy", "*", "-w", "%{stderr}%{http_code}", *flags,
                         f"http://{host}:{self.port}{path}", program="curl", user=NOBODY.pw_uid,
                         group=NOBODY.pw_gid, extra_groups=[])
        return int(done.stderr), done.stdout

    def test_a_stranger_gets_the_counts_and_no_record(self):
        self.dir.chmod(0o755)
        self.serve('taps = "scaled"')
        self.predict({"instances": [4242.0]})
        wait_until(lambda: 2121 in self.metrics().values())
        for path in ("/", "/api/events", "/api/stream", "/api/status", "/api/tags", "/api/runs",
                     "/api/series?tag=scaled/max"):
            status, body = self.as_nobody(path)
            self.assertEqual(status, 403, path)
            self.assertIn("who can read the record files", body)
        status, metrics = self.as_nobody("/metrics")
        self.assertEqual(status, 200)
        self.assertIn('graphtap_requests_total{run="m",code="200"} 1\n', metrics)
        self.assertNotIn("scaled", metrics)
        self.assertEqual(self.as_nobody("/v1/models/m:predict", "-d", '{"inputs": [2]}'),
                         (200, '{"outputs":[3.0]}'))

    def test_the_answer_follows_the_rights_to_every_file_and_directory(self):
        self.append("open", records.scalar(1))
        self.append("other", records.scalar(2))
        parts = [self.dir, *self.dir.glob("logs"), *self.dir.glob("logs/**/*")]
        for path in parts:
            os.chown(path, -1, NOBODY.pw_gid)
            path.chmod(0o750)
        self.show()
        wait_until(lambda: self.as_nobody("/api/events")[0] == 200)
        for path in (self.dir, self.dir / "logs/other", *self.dir.glob("logs/other/*")):
            path.chmod(0o705)  # For a member of its group, only the group's rights count.
            wait_until(lambda: self.as_nobody("/api/events")[0] == 403)
            path.chmod(0o750)
            wait_until(lambda: self.as_nobody("/api/events")[0] == 200)

    def test_a_run_whose_only_file_is_a_link_to_nothing_is_no_obstacle(self):
        self.dir.chmod(0o755)
        (self.dir / "logs/gone").mkdir(parents=True)
        (self.dir / "logs/gone/events.out.tfevents.1700000000.0000000001.graphtap").symlink_to("no")
        for path in ("logs", "logs/gone"):
            (self.dir / path).chmod(0o755)
        self.show()
        self.assertEqual(self.as_nobody("/metrics")[0], 200)

    def test_a_token_lets_anyone_in(self):
        self.append("run", records.scalar(1))
        self.dir.chmod(0o711)
        self.write("token", "t0ken")
        self.show("logs", "--token-file", "token")
        self.assertEqual(self.as_nobody("/api/events")[0], 401)
        self.assertEqual(self.as_nobody("/api/events", "-H", "Authorization: Bearer t0ken")[0], 200)


class PrivacyTest(DashboardCase):
    def test_no_file_of_the_daemon_is_open_to_others_even_once_it_is_archived(self):
        self.write("g.pbtxt", constant("one", "DT_FLOAT", ""))
        self.configure(job("a", "g.pbtxt", 'fetch = "one"', 'every = "0s"', "steps = 1",
                           "checkpoint = true"))
        self.launch(umask=0o022)
        wait_until(lambda: self.jobs()["a"]["state"] == "finished")
        self.stop(self.daemon)
        made = [self.dir / "logs", *(self.dir / "logs").rglob("*")]
        self.assertGreater(len(made), 10)
        self.assertEqual([path for path in made if path.stat().st_mode & 0o007], [])
        for command, pattern in [("archive", "*.zst"), ("unarchive", "*tfevents*")]:
            self.call(command, "logs", umask=0o022)
            self.assertEqual([path.stat().st_mode & 0o777
                              for path in self.dir.glob(f"logs/a/{pattern}")], [0o640])

    def test_a_new_token_ends_the_streams_of_the_old(self):
        self.write("token", "old")
        self.serve(top=['dashboard.token_file = "token"'])
        old = {"Authorization": "Bearer old"}
        stream = self.request("/api/stream", old).getresponse()
        self.assertEqual(stream.status, 200)
        held = self.request("/api/stream", {**old, "Content-Length": 1})
        # A record that is written while the log is still loading comes only as a reset.
        wait_until(lambda: b'"loading":false' in stream.readline())
        self.admin("reload")
        self.predict(request_id="before")
        wait_until(lambda: b"before" in stream.readline())

        self.write("token", "new")
        self.admin("reload")
        self.predict(request_id="after")
        self.assertNotIn(b"after", stream.read())
        held.send(b" ")
        self.assertEqual(held.getresponse().status, 401)

    def send_secrets(self, *lines):
        """Returns the replies' errors, and all that the daemon stored or logged."""
        graph = (placeholder("x") + constant("no", "DT_BOOL", "")
                 + node("check", "Assert", "no", "x", summarize="i: 1")
                 + node("checked", "Identity", "x", "^check")
                 + placeholder("text", "DT_STRING") + node("number", "StringToNumber", "text")
                 + placeholder("index", "DT_INT32") + constant("axis", "DT_INT32", "")
                 + constant("table", "DT_FLOAT", "tensor_shape { dim { size: 3 } }")
                 + node("found", "GatherV2", "table", "index", "axis")
                 + node("sum", "AddV2", "x", "table"))
        self.publish("m/1", saved_model(
            graph, signature("assert", {"x": floats("x")}, {"y": floats("checked")}),
            signature("add", {"x": floats("x")}, {"y": floats("sum")}),
            signature("parse", {"x": ("text", "DT_STRING", [-1])}, {"y": floats("number")}),
            signature("gather", {"x": ("index", "DT_INT32", [-1])}, {"y": floats("found")})))
        self.serve(*lines)
        errors = [self.predict({"signature_name": name, "inputs": inputs}, name).body["error"]
                  for name, inputs in [("assert", [1.0, 4111222.0]), ("parse", ["s3cret"]),
                                       ("gather", [4111333]), ("add", [1.0, 2.0])]]
        errors += [self.predict({"signature_name": "gather", "inputs": [value]}).body["error"]
                   for value in ['a "s3cret" word', 4111.444]]
        status = self.admin("status", "--format", "json").stdout
        self.stop(self.daemon)
        files = [self.daemon.err, *self.dir.glob("logs/m/*")]
        return errors, status.encode() + b"".join(path.read_bytes() for path in files)

    def test_by_default_the_caller_sees_its_values_in_an_error_and_the_log_does_not(self):
        errors, stored = self.send_secrets()
        for index, value in [(1, "s3cret"), (2, "4111333"), (4, "s3cret"), (5, "4111.444")]:
            self.assertIn(value, errors[index])
        for value in (b"s3cret", b"4111333", b"4111.444", struct.pack("<f", 4111222)):
            self.assertNotIn(value, stored)
        texts = {key: row["text"] for key, row in self.requests().items()}
        self.assertEqual((texts["assert"], texts["add"]), (errors[0], errors[3]))
        self.assertIn("assertion failed: [1...]", texts["assert"])
        self.assertRegex(texts["gather"], r"= # is not in .*at node 'found'")
        self.assertIn("at node 'number'", texts["parse"])

    def test_nor_does_it_hold_them_after_a_numerics_check_or_as_names(self):
        graph = (placeholder("x") + node("y", "Log", "x") + placeholder("inputs", "DT_STRING")
                 + node("number", "StringToNumber", "inputs"))
        self.publish("m/1", saved_model(
            graph, signature("serving_default", {"x": floats("x")}, {"y": floats("y")}),
            signature("r", {"inputs": ("inputs", "DT_STRING", [-1])},
                      {"outputs": floats("number")}, "regress")))
        self.serve('check_numerics = "fail"')
        self.assertIn("-4111.5", self.predict({"inputs": [-4111.5]}).body["error"])
        unknown = {"signature_name": "s3cret", "inputs": 1}
        self.assertIn("s3cret", self.predict(unknown).body["error"])
        examples = {"signature_name": "r", "examples": [{"s3cret": [1, "a"]}]}
        self.assertIn("s3cret", self.curl("/v1/models/m:regress", examples).body)
        stored = self.call("cat", "logs", "--format", "jsonl").stdout
        self.assertNotRegex(stored, r"s3cret|-4111")
        self.assertEqual(stored.count("Log made NaN; output: 1 NaN, 0 Inf; input 'x'"), 2)

    def test_a_job_that_keeps_payloads_keeps_them_in_errors_and_asserts_too(self):
        errors, _ = self.send_secrets('record_requests = "failures"')
        self.assertEqual([row["text"] for row in self.requests().values()], errors)
        [failure] = self.cat("logs", "--kind", "assert")
        self.assertEqual(failure["tensors"][0]["shape"], [2])

"""Uploads to a real SeaweedFS, and every reader on what is there."""

import json
import os
import tempfile
import unittest
from unittest import mock

import records
from dashboards import FILE, DashboardCase
from harness import DAEMON, counter_graph, job, json_lines, wait_until
from stores import KEY, SECRET, WEED, Relay, Seaweed, environment

SKIPPED = "SKIPPED: SeaweedFS is not installed; scripts/install-test-programs needs micromamba"


@unittest.skipUnless(WEED, SKIPPED)
class FleetTest(DashboardCase):
    @classmethod
    def setUpClass(cls):
        directory = tempfile.TemporaryDirectory()
        cls.addClassCleanup(directory.cleanup)
        cls.store = Seaweed(directory.name)
        cls.addClassCleanup(lambda: cls.store.kill())

    def setUp(self):
        super().setUp()
        self.relay = Relay(self.store.port)
        self.addCleanup(self.relay.close)
        self.enterContext(mock.patch.dict(os.environ, environment(self.relay.port, self.dir),
                                          clear=True))
        # Each of these must be escaped for the signature to hold.
        self.url = f"s3://logs/{self._testMethodName[5:25]}/a b+é=&~"
        self.write("count.pbtxt", counter_graph())

    def start_host(self, host, *lines, top=(), segment="1KiB"):
        self.write(f"{host}.toml", "\n".join([
            f'logdir = "{host}"', *top, f'[rotation]\nmax_bytes = "{segment}"',
            f'[upload]\nurl = "{self.url}"\nhost = "{host}"\nevery = "50ms"',
            job("count", "count.pbtxt", 'init = "init"', 'target = "say"', *lines)]))
        daemon = self.start("--config", f"{host}.toml", program=DAEMON)
        wait_until(lambda: "info: ready" in daemon.err.read_text() or daemon.poll() is not None)
        return daemon

    def upload_steps(self, steps, host="one", **options):
        daemon = self.start_host(host, 'every = "0s"', f"steps = {steps}", **options)
        self.assertEqual(daemon.wait(120), 0)
        return daemon.err.read_text()

    def upload_status(self, host):
        status = self.call("status", "--config", f"{host}.toml", "--format", "json").stdout
        return json.loads(status)["upload"]

    def stored(self, *flags, host="one"):
        return self.cat(f"{self.url}/{host}", *flags)

    def fetched_segments(self):
        return [path for method, path, _, _ in self.relay.requests
                if method == "GET" and "tfevents" in path and "list-type" not in path]

    def test_summaries_go_to_the_store_and_spare_a_search_nearly_every_byte(self):
        self.call("one", 10_000_000, "uuid", program=DAEMON.with_name("make_requests"))
        self.call("index", "one")
        self.upload_steps(1)
        [wanted] = self.cat("one/model1", "--step", 40_000, "--kind", "request")
        size = sum(path.stat().st_size for path in self.dir.glob("one/*/events.*"))
        for text in (wanted["request_id"], wanted["request_id"][:13]):
            self.relay.requests.clear()
            self.assertEqual([row["step"] for row in self.stored("--request", text)], [40_000])
            self.assertLess(sum(entry[3] for entry in self.relay.requests), size / 20)

    def test_three_daemons_an_outage_and_a_crash_lose_and_double_nothing(self):
        hosts = ["one", "two", "three"]
        lines = 'every = "2ms"', "steps = 2800", "checkpoint_steps = 500"
        top = ['listen = "127.0.0.1:0"', '[retention]\narchive_after = "0s"']
        direct = environment(self.store.port, self.dir)
        with mock.patch.dict(os.environ, direct):
            daemons = []
            for host in hosts:
                daemons.append(self.start_host(host, *lines, top=top))
                wait_until(lambda: len(list(self.dir.glob(f"{host}/count/*"))) > 15)
                # However slow the store is to start, there are steps left for the outage.
                self.call("job", "pause", "count", "--config", f"{host}.toml")
            wait_until(lambda: all(self.upload_status(host)["segments"] > 5 for host in hosts))
            self.store.kill()
            for host in hosts:
                self.call("job", "resume", "count", "--config", f"{host}.toml")
            wait_until(lambda: all(self.upload_status(host)["error"] for host in hosts))
            self.assertIn("upload: ", self.call("status", "--config", "one.toml", "--check",
                                                status=1).stderr)
            self.assertIn("UNAVAILABLE: cannot list", self.call("ls", self.url, status=1).stderr)
            daemons[0].kill()
            daemons[0].wait()
            daemons[0] = self.start_host("one", *lines, top=top)
            wait_until(lambda: all("ended after" in each.err.read_text() for each in daemons))
            self.store.start()
            for daemon in daemons:
                self.stop(daemon)
                self.assertNotIn("left for the next start", daemon.err.read_text())
            merged = self.cat(self.url, "--merge")

        for host in hosts:
            local = [{**row, "run": f"{host}/count", "file": f"{host}/{row['file']}"}
                     for row in self.cat(host)]
            self.assertGreaterEqual(len(local), 2800)
            self.assertEqual([row for row in merged if row["run"] == f"{host}/count"], local)
        times = [row["wall_time"] for row in merged]
        self.assertEqual(times, sorted(times))

        # A question about no step takes the listing's pages and the manifests, and nothing more.
        listing = json.loads(self.call("ls", self.url, "--format", "json", "--step", 10**9).stdout)
        files = [file for run in listing["runs"] for file in run["files"]]
        self.assertGreater(len(files), 1000)
        self.assertTrue(all(file["finalized_bytes"] == file["bytes"] for file in files))
        self.assertEqual(sum("list-type" in path for _, path, _, _ in self.relay.requests), 2)
        self.assertLess(len(self.relay.requests), 12)
        self.relay.requests.clear()
        self.assertEqual(len(self.cat(self.url, "--run", "two/*", "--step", 1000)), 1)
        # A step's print can end one segment, and its mirror begin the next.
        self.assertIn(len(self.fetched_segments()), (1, 2), self.relay.requests)

    def test_every_reader_gives_what_it_gives_for_the_local_files(self):
        self.upload_steps(40)
        for scheme in ("s3", "gs"):
            url = f"{scheme}{self.url[2:]}/one/"
            for command in (["cat"], ["tail", "-n", 7], ["export", "--kind", "print"],
                            ["ls", "--format", "json"], ["verify", "--format", "json"]):
                self.assertEqual(self.call(*command, url).stdout, self.call(*command, "one").stdout)
        for command in ("repair", "rewrite", "unarchive"):
            self.call(command, url, "-o", command)
            self.assertEqual(len(self.cat(command)), 40)
        first = self.cat("one")[0]
        self.assertEqual(self.cat(url + first["file"])[0]["text"], first["text"])
        self.assertIn("does not change", self.call("archive", url, status=1).stderr)
        self.assertIn("local directory", self.call("repair", "one", "-o", url, status=1).stderr)

    def test_a_follower_and_a_dashboard_see_new_uploads(self):
        follower = self.start("tail", self.url, "-f", "--from-start", "--format", "jsonl")
        self.show(self.url)
        for number, host in enumerate(["one", "two", "one"], 1):
            self.upload_steps(20, host)
            wait_until(lambda: len(json_lines(follower.out)) == 20 * number)
        wait_until(lambda: [run["prints"] for run in self.pages("runs")] == [40, 20])
        self.assertEqual(self.pages("events", run="one/*", step=25)[0]["text"], "6")
        self.stop(follower)
        self.assertEqual(len(follower.err.read_text().splitlines()), 1)  # That it was waiting.

    def test_a_large_segment_goes_in_parts_and_its_end_is_read_by_range(self):
        self.upload_steps(150_000, segment="64MiB", top=['durability = "buffered"'])
        [segment] = self.dir.glob("one/count/events.*")
        self.assertEqual(sum("partNumber" in path for _, path, _, _ in self.relay.requests), 2)
        self.call("unarchive", self.url, "-o", "copy")
        self.assertEqual((self.dir / "copy/one/count" / segment.name).read_bytes(),
                         segment.read_bytes())
        self.assertLess(len(self.fetched_segments()), 10)
        self.relay.requests.clear()
        self.assertIn("150000", self.call("tail", self.url, "-n", 2).stdout)
        self.assertLess(sum(size for _, _, _, size in self.relay.requests), 200_000)

    def test_a_spoilt_upload_is_refused_by_its_checksum_and_sent_again(self):
        faults = [lambda body: 503, lambda body: body[:-1] + bytes([body[-1] ^ 1])]
        self.relay.spoil = lambda method, path, body: (
            faults.pop()(body) if faults and method == "PUT" else body)
        self.upload_steps(20)
        statuses = [status for method, _, status, _ in self.relay.requests if method == "PUT"]
        self.assertEqual(statuses[:3], [400, 503, 200])
        self.assertEqual(self.stored(), self.cat("one"))

    def test_a_restart_sends_only_what_the_store_lacks(self):
        self.relay.spoil = lambda method, path, body: (
            403 if method == "PUT" and "manifest" in path else body)
        self.assertIn("left for the next start", self.upload_steps(20))
        self.relay.spoil = lambda method, path, body: body
        self.upload_steps(20)
        sent = [path for method, path, _, _ in self.relay.requests
                if method == "PUT" and "tfevents" in path]
        self.assertEqual(len(sent), len(list(self.dir.glob("one/count/events.*"))))
        self.assertEqual(self.stored(), self.cat("one"))

    def test_only_the_cap_deletes_what_is_not_uploaded_and_that_is_recorded(self):
        self.relay.spoil = lambda method, path, body: 403
        self.upload_steps(50, top=['[retention]\nmax_age = "1ms"'])
        self.assertEqual(len(self.cat("one")), 50)

        daemon = self.start_host("one", 'every = "0s"', "steps = 500", top=[
            'listen = "127.0.0.1:0"', '[retention]\nmax_bytes = "64KiB"'])
        [note, *_] = wait_until(lambda: self.cat("one", "--tag", "not_uploaded"))
        self.assertIn("retention.max_bytes forced the deletion of", note["text"])
        self.assertGreater(self.upload_status("one")["lost_segments"], 0)
        self.relay.spoil = lambda method, path, body: body
        self.stop(daemon)
        kept = self.cat("one")
        self.assertEqual(self.stored()[-len(kept):], kept)

        self.upload_steps(1, top=['[retention]\nmax_age = "1ms"'])
        self.assertEqual(list(self.dir.glob("one/count/events.*")), [])
        self.assertEqual(self.stored()[-len(kept) - 1:-1], kept)

    def test_keys_come_from_a_profile_and_mistakes_are_explained(self):
        url = "s3://logs/foreign"
        self.store.curl("PUT", f"logs/foreign/run/{FILE}", records.scalars(range(3)))
        self.assertIn("NOT_FOUND: there is no object", self.call("cat", url + "x", status=1).stderr)
        self.assertIn("not an address", self.call("cat", "s3:///x", status=1).stderr)
        os.environ["AWS_SECRET_ACCESS_KEY"] = "not it"
        self.assertIn("403 SignatureDoesNotMatch", self.call("cat", url, status=1).stderr)
        del os.environ["AWS_SECRET_ACCESS_KEY"], os.environ["AWS_ACCESS_KEY_ID"]
        self.assertIn("set AWS_ACCESS_KEY_ID", self.call("cat", url, status=1).stderr)
        os.environ["AWS_PROFILE"] = "work"
        self.assertIn("AWS_PROFILE is 'work'", self.call("cat", url, status=1).stderr)
        self.write(".aws/credentials", f"\ufeff[default]\r\naws_access_key_id = other\r\n\r\n"
                   f"[work]\r\n# Mine\r\nAWS_ACCESS_KEY_ID={KEY}\r\n"
                   f"aws_secret_access_key = {SECRET} \r\n")
        self.assertEqual([row["value"] for row in self.cat(url)], [0, 1, 2])

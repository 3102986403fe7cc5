"""The JSON API and the event stream, in `graphtap dashboard` and in the daemon."""

import base64
import math
import random
import shutil
import socket
import time

import records
from dashboards import FILE, DashboardCase
from harness import DAEMON, THERMOSTAT, counter_graph, job, wait_until
from service import line_graph


def say(steps):
    return b"".join(records.text(step, "said", b"line %d" % step) for step in steps)


class ApiTest(DashboardCase):
    def test_runs_tags_and_events_come_in_pages_that_join_up(self):
        for number in range(5):
            self.append(f"run {number}", records.scalars(range(30), "a[0]") + say(range(30)))
        self.show()
        self.assertEqual([run["run"] for run in self.pages("runs", limit=2)],
                         [f"run {number}" for number in range(5)])
        self.assertEqual(len(self.pages("tags", limit=3)), 10)
        [tag] = self.pages("tags", run="run 3", kind="scalar")
        self.assertEqual((tag["tag"], tag["count"], tag["last_value"]), ("a[0]", 30, 29))

        # Ten values share each wall time, so most pages end inside a tie.
        oldest = self.pages("events", limit=7)
        self.assertEqual(oldest[::-1], self.pages("events", limit=11, order="newest"))
        self.assertEqual([event["step"] for event in oldest], sorted(list(range(30)) * 10))
        self.assertCountEqual([{**row, "cursor": 0} for row in self.cat()],
                              [{**event, "cursor": 0} for event in oldest])
        found = self.pages("events", grep="^line 2.$", run="run [01]", max_step=21)
        self.assertEqual([event["text"] for event in found], ["line 20"] * 2 + ["line 21"] * 2)

    def test_the_last_value_is_the_newest_and_an_age_counts_from_now(self):
        self.write("logs/a/tfevents.1", records.scalar(1))
        self.write("logs/a/tfevents.2", records.scalar(3, wall_time=time.time()))
        self.show()
        self.pages("tags")
        self.write("logs/a/tfevents.1", records.scalar(2), "ab")
        [tag] = wait_until(lambda: [tag for tag in self.pages("tags") if tag["count"] == 3])
        self.assertEqual((tag["last_step"], tag["last_value"]), (3, 3))
        self.assertEqual([event["step"] for event in self.pages("events", since="1h")], [3])

    def test_every_bucket_has_the_true_extremes_at_any_zoom(self):
        draw = random.Random(7)
        values = [float(draw.randrange(1000)) for _ in range(30_000)]
        values[12_345], values[20_001], values[7] = 1e9, math.nan, -math.inf
        self.append("a", b"".join(records.scalar(step, "x", value)
                                  for step, value in enumerate(values)))
        self.show()
        self.await_loaded()
        for first, last, width in [(0, 29_999, 300), (0, 29_999, 4096), (12_000, 22_000, 2000)]:
            for axis, origin in [("step", 0), ("time", 10**9)]:
                reply = self.api("series", tag="x", axis=axis, width=width,
                                 **{"from": origin + first, "to": origin + last})
                self.assertLessEqual(reply["bucket"], (last - first) / width)
                points = reply["series"][0]["points"]
                self.assertLessEqual(len(points), 2 * width + 2)
                count = sum(point.get("count", 1) for point in points)
                self.assertGreaterEqual(count, last - first)
                for point in points:
                    inside = values[point["step"]:][:point.get("count", 1)]
                    finite = list(filter(math.isfinite, inside))
                    self.assertEqual([point.get(key, point["value"]) for key in ("min", "max")],
                                     [min(finite), max(finite)])
                    self.assertEqual(point.get("nonfinite", 0), len(inside) - len(finite))
                    self.assertAlmostEqual(point["value"] / (sum(finite) / len(finite)), 1, 5)

        [trace] = self.api("series", tag="x", **{"from": 19_900, "to": 20_100})["series"]
        self.assertTrue(trace["exact"])
        self.assertEqual([point["value"] for point in trace["points"]],
                         values[19_900:20_001] + ["nan"] + values[20_002:20_101])

    def test_histograms_and_images_are_found_by_step(self):
        self.call("logs", program=DAEMON.with_name("example_train"))
        self.show()
        tags = {tag["kind"]: tag["tag"] for tag in self.pages("tags")}
        samples = self.api("samples", run=".", tag=tags["histogram"], count=2)["events"]
        written = self.cat("logs", "--kind", "histogram")
        self.assertEqual([event["value"] for event in samples],
                         [written[0]["value"], written[-1]["value"]])
        reply = self.request("/api/media", run=".", tag=tags["image"], step=0).getresponse()
        self.assertEqual((reply.headers["Content-Type"], reply.read(4)), ("image/png", b"\x89PNG"))
        self.assertEqual(self.fetch("/api/media", run=".", tag=tags["image"], step=777).status, 404)

    def test_mistakes_name_the_parameter(self):
        self.show("not there yet")
        for route, query, message in [
                ("series", {}, "tag: is missing"),
                ("series", {"tag": "x", "width": 0}, "width: must be a whole number from 1 to"),
                ("series", {"tag": "x", "from": 5, "to": 4}, "to: must not be less"),
                ("events", {"cursor": "x"}, "cursor: must be a cursor"),
                ("events", {"grep": "("}, "bad regular expression"),
                ("events", {"since": "noon"}, "since: must be seconds"),
                ("stream", {"kind": "prnt"}, "kind: must be some of print"),
                ("runs", {"tag": "x"}, "tag: unknown parameter")]:
            reply = self.fetch(f"/api/{route}", **query)
            self.assertEqual(reply.status, 400)
            self.assertIn(message, reply.body["error"])
        self.assertEqual(self.fetch("/api/runs", method="POST").status, 405)
        self.assertEqual(self.api("runs"), {"runs": [], "next": None})
        self.stop(self.dashboard)

    def test_damage_is_counted_and_a_run_that_starts_over_loses_its_old_points(self):
        self.append("a", records.scalars(range(5)) + b"\xff" * 40 + records.scalars(range(5, 9)))
        self.show()
        wait_until(lambda: [run["damaged_bytes"] for run in self.pages("runs")] == [40])
        self.assertIn("skipped 40 damaged bytes", self.api("status")["notices"][0])
        shutil.rmtree(self.dir / "logs/a")
        self.write(f"logs/a/{FILE}0", records.scalars(range(2)))
        wait_until(lambda: [tag["count"] for tag in self.pages("tags")] == [2])

    def test_the_stream_resumes_from_its_cursor_and_says_when_it_cannot(self):
        self.append("a", say([0]))
        self.show()
        self.await_loaded()
        stream = self.stream()
        self.assertEqual(next(stream)[0], "reset")
        self.append("a", say([1]))
        name, cursor, data = next(stream)
        self.assertEqual((name, data["events"][0]["text"], data["tags"][0]["count"]),
                         ("update", "line 1", 2))
        stream.close()

        self.append("a", say([2, 3]))
        wait_until(lambda: self.pages("tags")[0]["count"] == 4)
        data = next(self.stream(cursor))[2]
        self.assertEqual([event["step"] for event in data["events"]], [2, 3])
        self.assertFalse(data["events_are_missing"])
        data = next(self.stream(cursor=cursor, limit=1))[2]
        self.assertEqual((data["events"][0]["step"], data["events_are_missing"]), (3, True))
        self.stop(self.dashboard)
        self.show()
        self.assertEqual(next(self.stream(cursor))[0], "reset")

    def test_off_loopback_it_needs_a_token_which_a_browser_gives_as_a_password(self):
        refused = self.call("dashboard", ".", "--listen", ":0", status=2)
        self.assertIn("--token-file", refused.stderr)
        self.show()
        self.assertEqual(self.fetch("/api/runs", {"Host": "other.example"}).status, 403)
        self.assertEqual(self.fetch("/api/runs", {"Origin": "http://other.example"}).status, 403)
        self.show("logs", "--token-file", self.write("token", "sesame\r\n"))
        for path in ("/", "/api/runs", "/metrics"):
            self.assertIn("Basic", self.fetch(path).headers["WWW-Authenticate"])
            for header, status in [("Bearer sesame", 200), ("Bearer sesam", 401),
                                   (b"Basic " + base64.b64encode(b"me:sesame"), 200),
                                   (b"Basic " + base64.b64encode(b"sesame:x"), 401)]:
                self.assertEqual(self.fetch(path, {"Authorization": header}).status, status)

    def test_with_a_token_the_page_works_under_its_hosts_name_and_behind_a_proxy(self):
        self.show("logs", "--token-file", self.write("token", "sesame"))
        for path, host, origin, status in [
                ("/api/runs", "web-1:6007", "http://web-1:6007", 200),
                ("/api/runs", "logs.example", "https://logs.example", 200),
                ("/api/runs", "logs.example", "https://other.example", 403),
                ("/static/main.js", "127.0.0.1", "https://logs.example", 200)]:
            headers = {"Authorization": "Bearer sesame", "Host": host, "Origin": origin}
            self.assertEqual(self.fetch(path, headers).status, status, headers)


class DaemonDashboardTest(DashboardCase):
    def test_a_failed_request_has_a_mark_a_story_and_its_source_line(self):
        self.write("m.pbtxt", line_graph())
        self.configure(job("m", "m.pbtxt", "serve = true", 'fetch = "y"'))
        self.launch()
        self.predict()
        self.predict({"instances": [-3.0]}, "bad")
        wait_until(lambda: [run["requests"] for run in self.pages("runs")] == [2])
        story = self.pages("events", request="bad")
        self.assertEqual([event["kind"] for event in story], ["print", "assert", "request"])
        self.assertEqual(self.pages("events", failures="only"), story[1:])
        self.assertEqual([row["kind"] for row in self.cat("logs", "--failures")],
                         ["assert", "request"])
        self.assertEqual([run["failures"] for run in self.pages("runs")], [2])
        number, line = next((number, line) for number, line in enumerate(
            line_graph().splitlines(), 1) if 'name: "check"' in line)
        self.assertEqual([event["source"] for event in story[1:]],
                         [f"m.pbtxt:{number}\n{line}"] * 2)
        self.assertEqual(self.api("status")["daemon"]["jobs"][0]["failures"], 1)

    def test_its_token_is_not_the_models_and_it_can_be_turned_off(self):
        self.write("models", "one")
        self.write("page", "two")
        self.serve(top=['token_file = "models"'])
        self.assertIn("dashboard.token_file", self.fetch("/metrics").body["error"])
        self.configure('token_file = "models"', '[dashboard]\ntoken_file = "models"')
        self.assertIn("must not hold the models' token", self.admin("reload", status=1).stderr)
        self.configure('token_file = "models"', '[dashboard]\ntoken_file = "page"')
        self.admin("reload")
        for path, token, status in [("/metrics", "two", 200), ("/metrics", "one", 401),
                                    ("/monitoring/prometheus/metrics", "two", 200),
                                    ("/v1/models/m", "two", 401)]:
            self.assertEqual(self.fetch(path, {"Authorization": f"Bearer {token}"}).status, status)
        self.configure("[dashboard]\nenabled = false")
        self.admin("reload")
        self.assertEqual(self.fetch("/").status, 404)

    def test_a_browser_that_reads_nothing_holds_up_no_job_stream_or_shutdown(self):
        self.write("count.pbtxt", counter_graph())
        self.configure('[retention]\nmax_bytes = "64MiB"',
                       job("count", "count.pbtxt", 'every = "0s"', 'init = "init"',
                           'target = "say"'))
        self.launch()
        stalled = self.open_socket()
        stalled.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        stalled.sendall(b"GET /api/stream HTTP/1.1\r\n\r\n")
        # Several times what the kernel would buffer for the other.
        count = 0
        for name, _, data in self.stream():
            count += len(data["events"]) if name == "update" else 0
            if count > 60_000:
                break
        self.assertEqual(self.jobs()["count"]["state"], "running")
        self.stop(self.daemon)
        self.assertNotIn("shutdown_timeout", self.log())

    def test_charts_let_go_of_what_retention_deletes_and_read_archives(self):
        self.configure('[rotation]\nmax_bytes = "4KiB"', '[retention]\narchive_after = "0s"',
                       job("room", THERMOSTAT, 'every = "0s"', "steps = 300", 'init = "init"',
                           'target = "step"', 'fetch = "temperature"'))
        self.launch()
        wait_until(lambda: len(list(self.dir.glob("logs/room/archive.*"))) > 10)
        wait_until(lambda: self.jobs()["room"]["state"] == "finished")
        written = self.cat("logs", "--kind", "scalar")
        wait_until(lambda: self.pages("tags", kind="scalar")[0]["count"] == len(written))
        self.assertEqual([event["value"] for event in self.pages("events", kind="scalar")],
                         [row["value"] for row in written])
        [trace] = self.api("series", tag="temperature", width=4096)["series"]
        self.assertEqual(sum(mark["count"] for mark in trace["failures"]),
                         len(self.cat("logs", "--kind", "assert")))

        for path in sorted(self.dir.glob("logs/room/archive.*"))[:5]:
            path.unlink()
        left = [row["step"] for row in self.cat("logs", "--kind", "scalar")]
        wait_until(lambda: left == [
            point["step"]
            for point in self.api("series", tag="temperature")["series"][0]["points"]])

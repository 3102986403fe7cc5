"""Status, control, reloads, shutdown and crashes."""

import os
import resource
import shutil
import signal
import socket
from pathlib import Path

from harness import GRAPHTAP, PATIENCE_SECONDS, THERMOSTAT, constant, counter_graph, job, wait_until
from service import ONE, RELEASE, WAIT, Load, ServiceCase, line_model, node, queue, read_reply

COUNTER = job("count", "count.pbtxt", 'init = "init"', 'target = "say"', 'every = "5ms"')
SERVED = job("m", "m", "serve = true")
HUNG = job("hung", "hung.pbtxt", 'fetch = "q_take"', 'every = "0s"')
SWAPS = int(os.environ.get("GRAPHTAP_SWAPS", 200))


class OperatingCase(ServiceCase):
    def setUp(self):
        super().setUp()
        self.write("count.pbtxt", counter_graph())
        self.write("hung.pbtxt", constant("one", "DT_FLOAT", "") + queue("q", 1, "one"))
        self.publish("m/1", line_model())

    def counts(self):
        return [int(row["text"]) for row in self.cat("logs/count", "--kind", "print")]

    def await_steps(self, name, more=3):
        goal = self.jobs()[name]["steps"] + more
        wait_until(lambda: self.jobs()[name]["steps"] >= goal)


class ControlTest(OperatingCase):
    def test_status_tells_the_healthy_from_the_rest(self):
        self.configure(COUNTER, SERVED)
        self.launch()
        self.await_steps("count")
        self.admin("status", "--check")
        self.write("bad.pbtxt", constant("no", "DT_BOOL", "") + node("check", "Assert", "no", "no"))
        self.configure(COUNTER, SERVED, HUNG,
                       job("bad", "bad.pbtxt", 'target = "check"', 'every = "5ms"'),
                       job("done", "count.pbtxt", 'fetch = "one"', 'every = "0s"', "steps = 2"))
        self.admin("reload")
        self.await_steps("bad")
        wait_until(lambda: self.jobs()["done"]["state"] == "finished" and self.jobs()["hung"][
            "running_seconds"])
        jobs = self.jobs()
        self.assertEqual(
            (jobs["count"]["state"], jobs["count"]["failures"], jobs["count"]["drops"]),
            ("running", 0, 0))
        self.assertLess(jobs["count"]["last_success_seconds"], PATIENCE_SECONDS)
        self.assertEqual((jobs["bad"]["failures"], jobs["bad"]["last_success_seconds"]),
                         (jobs["bad"]["steps"], None))
        self.assertIn("assertion failed", jobs["bad"]["last_error"])
        self.assertRegex(self.admin("status", "--check", status=1).stderr,
                         r"^UNAVAILABLE: job bad: its last \d+ steps failed\n")

    def test_a_disk_that_fails_is_trouble_and_a_rate_limit_is_not(self):
        self.configure("max_prints_per_second = 1", COUNTER, SERVED)
        self.launch()
        wait_until(lambda: self.jobs()["count"]["drops"])
        self.admin("status", "--check")
        resource.prlimit(self.daemon.pid, resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
        self.assertEqual(self.predict(ONE, "kept waiting").status, 200)
        self.assertEqual(self.jobs()["m"]["trouble"], "it cannot write its records")
        resource.prlimit(self.daemon.pid, resource.RLIMIT_FSIZE, [resource.RLIM_INFINITY] * 2)
        wait_until(lambda: self.jobs()["m"]["trouble"] is None)
        wait_until(lambda: "kept waiting" in self.requests())

    def test_pause_resume_and_restart(self):
        self.configure(COUNTER, SERVED)
        self.launch()
        self.await_steps("count")
        for name in ("count", "m"):
            self.admin("job", "pause", name)
        self.assertEqual((self.jobs()["count"]["state"], self.predict().status), ("paused", 503))
        before = self.jobs()["count"]["steps"]
        wait_until(lambda: self.jobs()["count"]["last_success_seconds"] > 0.2)
        self.assertLessEqual(self.jobs()["count"]["steps"], before + 1)
        for name in ("count", "m"):
            self.admin("job", "resume", name)
        self.await_steps("count")
        self.assertEqual((self.counts().count(1), self.predict().status), (1, 200))
        self.admin("job", "restart", "count")
        self.await_steps("count")
        self.assertEqual(self.counts().count(1), 2)
        self.assertIn("there is no job 'nope'", self.admin("job", "pause", "nope", status=1).stderr)
        self.admin("job", "nudge", "count", status=2)
        self.stop(self.daemon)
        self.assertIn("no daemon is listening", self.admin("status", status=1).stderr)

    def test_a_reload_touches_only_what_changed_and_a_bad_one_nothing(self):
        self.configure(COUNTER, SERVED)
        self.launch()
        room = job("room", THERMOSTAT, 'init = "init"', 'target = "step"', 'every = "1h"')
        for bad, error in [([COUNTER, "evry = 1"], "job.evry: unknown key"),
                           ([room, job("m", "gone", "serve = true")], "job 'm': cannot examine"),
                           (['durability = "synced"',
                             room], "a change to durability needs a restart")]:
            self.configure(*bad)
            self.assertIn(error, self.admin("reload", status=1).stderr)
            self.assertEqual((list(self.jobs()), self.predict().status), (["count", "m"], 200))
            self.assertFalse((self.dir / "logs/room").exists())

        # Neither a comment nor a default that is written out is a change.
        self.configure('on_load_error = "retry"', room, "# A comment.", COUNTER)
        self.daemon.send_signal(signal.SIGHUP)
        wait_until(lambda: "1 job(s) added, 0 changed, 1 removed and 1 left alone" in self.log())
        self.assertEqual((list(self.jobs()), self.predict().status), (["count", "room"], 404))
        self.await_steps("count")
        counts = self.counts()
        self.assertEqual(counts, list(range(1, len(counts) + 1)))

    def test_reloads_and_version_swaps_under_load_fail_no_request_and_leak_nothing(self):
        def resident_kib():
            status = Path(f"/proc/{self.daemon.pid}/status").read_text()
            return int(status.split("RssAnon:")[1].split()[0])

        # Each version holds 1 MiB, so one that is never freed shows.
        ballast = 'node { name: "%s" op: "NoOp" attr { key: "_b" value { s: "%s" } } }'
        self.configure(SERVED)
        self.launch(env={**os.environ, "ASAN_OPTIONS": "quarantine_size_mb=1"})
        memory = []
        # Every other reload changes the job; the rest swap the version under the same one.
        with Load(self, threads=2) as load:
            for version in range(2, SWAPS + 2):
                self.publish(f"m/{version}", line_model(version).replace(
                    "graph_def {", "graph_def {" + ballast % ("ballast", "x" * 2**20)))
                self.configure(
                    job("m", "m", "serve = true", f"max_queued_requests = {100 + version // 2}"))
                self.admin("reload")
                shutil.rmtree(self.dir / f"m/{version - 1}")
                self.assertEqual(self.predict().body, {"predictions": [version + 0.5]})
                memory.append(resident_kib())
        self.assertEqual(({reply.status for reply in load.replies}, load.errors), ({200}, []))
        self.assertLess(memory[-1] - memory[SWAPS // 4], 20 * 1024, memory)

    def test_shutdown_drains_requests_until_its_deadline(self):
        self.configure("workers = 2", SERVED)
        self.launch()
        held, late = self.send(WAIT), self.connect()
        body = b'{"signature_name": "release", "inputs": [1]}'
        late.request("POST", "/v1/models/m:predict", b"", {"Content-Length": len(body)})
        wait_until(lambda: self.jobs()["m"]["running_seconds"])
        self.daemon.terminate()
        wait_until(lambda: "stopping" in self.admin("status").stdout)
        self.assertRaises(ConnectionRefusedError, self.predict, RELEASE)
        late.send(body)
        self.assertEqual([read_reply(each).status for each in (late, held)], [200, 200])
        self.assertEqual(self.daemon.wait(PATIENCE_SECONDS), 0)

        self.configure('shutdown_timeout = "100ms"', SERVED, HUNG)
        self.launch()
        held = self.send(WAIT, "cut short")
        wait_until(lambda: all(entry["running_seconds"] for entry in self.jobs().values()))
        self.stop(self.daemon)
        self.assertEqual(read_reply(held).status, 503)
        self.assertEqual(self.requests()["cut short"]["value"]["status"], 503)
        self.assertNotIn("unclean", self.log())

    def test_500_jobs_run_under_1024_descriptors_and_a_flood_starves_none(self):
        beat = ['init = "init"', 'target = "say"', 'every = "200ms"']
        self.configure(job("m", "m", "serve = true", 'slow_after = "1m"'),
                       job("flood", "count.pbtxt", *beat[:2], 'every = "0s"'),
                       *(job(f"j{n}", "count.pbtxt", *beat) for n in range(498)))
        self.launch(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024)))
        with Load(self, threads=8) as load:
            wait_until(lambda: min(entry["steps"] for entry in self.jobs().values()) >= 5)
            self.admin("status", "--check")
        self.stop(self.daemon)
        self.assertEqual(({reply.status for reply in load.replies}, load.errors), ({200}, []))
        self.assertNotIn("open files:", self.log().replace("on open files", ""))
        self.assertEqual(len(self.cat("logs", "--run", "j*", "--step", "0:4")), 498 * 5)

    def test_the_admin_socket_may_have_a_long_path_and_only_its_owner_controls(self):
        self.configure(f'state_directory = "{"d" * 120}"', COUNTER)
        self.launch()
        self.assertEqual((self.dir / ("d" * 120) / "c.sock").stat().st_mode & 0o777, 0o660)
        self.assertIn("count", self.jobs())
        if os.geteuid() != 0:
            return  # Nobody else can act as another user.
        self.dir.chmod(0o755)
        member = {"program": shutil.copy(GRAPHTAP, self.dir), "user": 54321, "extra_groups": []}
        self.admin("status", **member, group=os.getegid())
        self.assertIn("only root",
                      self.admin("reload", **member, group=os.getegid(), status=1).stderr)
        self.assertIn("PERMISSION_DENIED",
                      self.admin("status", **member, group=54321, status=1).stderr)


class CrashTest(OperatingCase):
    def test_every_answered_request_has_its_record_after_kill_9(self):
        self.configure('write_timeout = "1h"', "[rotation]", 'max_bytes = "64KiB"', SERVED)
        answered = set()
        for enough in (50, 130, 270, 410, 90):
            self.launch()
            with Load(self) as load:
                wait_until(lambda: len(load.replies) >= enough)
                self.daemon.kill()
            self.daemon.wait()
            answered |= {reply.headers["X-Request-Id"] for reply in load.replies}
        self.assertEqual(answered - set(self.requests()), set())

    def test_the_next_start_records_what_was_in_flight(self):
        self.configure("workers = 1", SERVED, HUNG)
        self.launch()
        self.predict(ONE, "answered")
        self.send(WAIT, "running")
        wait_until(lambda: all(entry["running_seconds"] for entry in self.jobs().values()))
        self.send(ONE, "waiting")
        wait_until(lambda: self.jobs()["m"]["queued"])
        self.daemon.kill()
        self.daemon.wait()
        self.launch()
        notes = self.cat("logs", "--tag", "unclean_exit")
        self.assertEqual(
            sorted((row["run"], row.get("request_id", ""), row["text"].split("while ")[1])
                   for row in notes), [("hung", "", "a step was running"),
                                       ("m", "running", "this request was running"),
                                       ("m", "waiting", "this request was waiting")])
        self.assertIn("unclean, with 2 job(s) and 2 request(s)", self.log())

    def test_a_job_that_keeps_taking_the_daemon_down_backs_off(self):
        self.configure(SERVED, HUNG, 'on_error = "stop"')
        for _ in range(2):
            self.launch(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CORE, (0, 0)))
            wait_until(lambda: self.jobs()["hung"]["running_seconds"])
            self.daemon.send_signal(signal.SIGABRT)
            self.daemon.wait()
        self.launch()
        self.assertIn("died of SIGABRT", self.cat("logs/hung")[0]["text"])
        self.assertEqual((self.jobs()["hung"]["state"], self.predict().status), ("backoff", 200))
        self.assertIn("took the daemon down 2 times",
                      self.admin("status", "--check", status=1).stderr)
        self.admin("job", "restart", "hung")
        self.assertEqual(self.jobs()["hung"]["state"], "running")

    def test_a_job_that_cannot_load_backs_off_while_the_others_serve(self):
        (self.dir / "count.pbtxt").unlink()
        self.configure(COUNTER, SERVED)
        self.launch()
        self.assertEqual((self.jobs()["count"]["state"], self.predict().status), ("backoff", 200))
        self.assertEqual(self.curl("/readyz").status, 200)
        self.assertIn("count.pbtxt", self.jobs()["count"]["last_error"])
        self.write("count.pbtxt", counter_graph())
        self.await_steps("count")
        self.admin("status", "--check")


class SystemdTest(OperatingCase):
    def listen_as_manager(self):
        self.manager = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.addCleanup(self.manager.close)
        self.manager.bind(str(self.dir / "notify"))
        self.manager.settimeout(PATIENCE_SECONDS)
        return {**os.environ, "NOTIFY_SOCKET": str(self.dir / "notify")}

    def hear(self, word):
        while word not in (message := self.manager.recv(4096).decode()):
            pass
        return message

    def test_it_notifies_readiness_reloads_and_stopping(self):
        self.configure(COUNTER, SERVED)
        self.launch(env=self.listen_as_manager())
        self.assertEqual(self.hear("READY"),
                         f"READY=1\nSTATUS=Jobs: 2 running; listening on 127.0.0.1:{self.port}")
        self.admin("job", "pause", "count")
        self.hear("STATUS=Jobs: 1 paused, 1 running")
        self.daemon.send_signal(signal.SIGHUP)
        self.hear("RELOADING=1")
        self.hear("READY=1")
        self.stop(self.daemon)
        self.hear("STOPPING=1")

    def test_the_watchdog_goes_hungry_while_a_step_is_stuck(self):
        self.configure("workers = 2", 'stuck_after = "1s"', SERVED)
        self.launch(env={**self.listen_as_manager(), "WATCHDOG_USEC": "400000"})
        self.hear("WATCHDOG=1")
        held = self.send(WAIT)
        self.hear("longer than stuck_after")
        self.assertEqual(self.curl("/healthz").status, 503)
        # The line changes again without a word to the watchdog in between.
        self.admin("job", "pause", "m")
        self.assertIn("1 paused", self.manager.recv(4096).decode())
        self.admin("job", "resume", "m")
        self.predict(RELEASE)
        self.assertEqual(read_reply(held).status, 200)
        self.hear("WATCHDOG=1")

    def test_it_takes_its_socket_token_and_log_style_from_systemd(self):
        self.write("c.toml", 'logdir = "logs"\n' + SERVED + job("gone", "nowhere", "serve = true"))
        self.write("credentials/graphtap.token", "t0ken\n")
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self.port = listener.getsockname()[1]
            early = self.connect()
            early.request("POST", "/v1/models/m:predict", '{"inputs": [2]}',
                          {"Authorization": "Bearer t0ken"})
            script = (f'exec 3<&{listener.fileno()}; LISTEN_PID=$$ LISTEN_FDS=1 '
                      'CREDENTIALS_DIRECTORY=credentials '
                      'JOURNAL_STREAM=$(stat -Lc %d:%i /proc/$$/fd/2) exec "$0"d --config c.toml')
            self.daemon = self.start("-c", script, GRAPHTAP, program="bash",
                                     pass_fds=[listener.fileno()])
        self.assertEqual(read_reply(early).body, {"outputs": [3.0]})
        self.assertEqual(self.predict().status, 401)
        self.stop(self.daemon)
        self.assertRegex(self.log(), r"(?m)^<3>job gone: cannot load(.|\n)*^<6>ready$")

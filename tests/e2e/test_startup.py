"""What the programs load as they start, and how graphtap hands over to graphtap-models."""

import os
import signal
import socket
import unittest
from pathlib import Path

import stores
from harness import DAEMON, GRAPHTAP, MODEL_PROGRAM, ROOT, THERMOSTAT, Case, wait_until

LOGS = ROOT / "tests/golden/v1/logs"
HAS_ARCHIVES = "libabsl_status.a" in (GRAPHTAP.parents[1] / "build.ninja").read_text()
MODEL_COMMANDS = ["run", "bench", "graph", "ops", "devices", "replay", "profile"]


class StartupTest(Case):
    def libraries_of(self, program):
        return [line.split()[0] for line in self.call(program, program="ldd").stdout.splitlines()]

    @unittest.skipUnless(HAS_ARCHIVES, "SKIPPED: this build links no static Abseil")
    def test_the_command_loads_at_most_twenty_libraries(self):
        self.assertLessEqual(len(self.libraries_of(GRAPHTAP)), 20)
        # A shared copy beside the static one would mean two sets of their global state.
        for program in (GRAPHTAP, MODEL_PROGRAM, DAEMON):
            self.assertNotRegex(" ".join(self.libraries_of(program)), "absl|protobuf|re2")

    def test_only_the_programs_that_run_models_load_the_runtime_and_none_loads_curl(self):
        self.assertNotRegex(" ".join(self.libraries_of(GRAPHTAP)), "dnnl|gomp|icu|leveldb")
        for program in (GRAPHTAP, MODEL_PROGRAM, DAEMON):
            self.assertNotRegex(" ".join(self.libraries_of(program)), "curl|libcrypto")

    def test_without_curl_only_a_bucket_fails(self):
        self.write("broken/libcurl.so.4", "This is no library.")
        with socket.create_server(("127.0.0.1", 0)) as store:
            env = stores.environment(store.getsockname()[1], self.dir, LD_LIBRARY_PATH="broken")
            self.assertIn("room", self.call("ls", LOGS, env=env).stdout)
            self.assertIn("a bucket needs libcurl.so.4, which does not load",
                          self.call("ls", "s3://bucket/logs", status=1, env=env).stderr)

    def test_a_model_command_is_still_the_process_that_the_user_started(self):
        process = self.start("run", THERMOSTAT, "--init", "init", "--fetch", "temperature",
                             "--steps", 10**15, "--logdir", "logs")
        wait_until(lambda: list(self.dir.glob("logs/*tfevents*")))
        self.assertEqual(Path(f"/proc/{process.pid}/exe").resolve(), MODEL_PROGRAM.resolve())
        self.assertEqual(Path(f"/proc/{process.pid}/comm").read_text(), "graphtap\n")
        second = self.call("run", THERMOSTAT, "--init", "init", "--logdir", "logs", status=1)
        self.assertIn(f"graphtap (pid {process.pid} ", second.stderr)
        process.terminate()
        self.assertEqual(process.wait(), -signal.SIGTERM)

    def test_a_moved_installation_works_through_a_link_on_the_path(self):
        program = self.copy_graphtap("moved é")
        (self.dir / "links").mkdir()
        (self.dir / "links/tap").symlink_to(program)
        env = {**os.environ, "PATH": str(self.dir / "links"), "GRAPHTAP_GPU_BACKEND": "cuda"}
        self.assertIn(f"{self.dir.resolve()}/moved é/lib/graphtap/libgraphtap_cuda.so is missing",
                      self.call("devices", program="tap", env=env).stdout)

    def test_without_the_second_program_only_its_commands_fail(self):
        program = self.copy_graphtap("half")
        missing = self.dir.resolve() / "half/libexec/graphtap-models"
        missing.unlink()
        for command in MODEL_COMMANDS:
            self.assertIn(f"'graphtap {command}' needs the program {missing}",
                          self.call(command, "--help", program=program, status=1).stderr)
        self.assertEqual(self.call("--help", program=program).stdout, self.call("--help").stdout)
        self.assertIn("did you mean 'replay'",
                      self.call("replai", program=program, status=2).stderr)
        self.assertIn("room", self.call("ls", LOGS, program=program).stdout)
        for command in ("tap", "dashboard"):
            self.call(command, "--help", program=program)

    def test_the_command_lists_all_that_the_second_program_has(self):
        def listing(program):
            text = self.call("--help", program=program).stdout
            return text.split("Subcommands:\n")[1].split("\n\n")[0].splitlines()

        self.assertEqual([line.split()[0] for line in listing(MODEL_PROGRAM)], MODEL_COMMANDS)
        self.assertLess(set(listing(MODEL_PROGRAM)), set(listing(GRAPHTAP)))

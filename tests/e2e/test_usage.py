"""What graphtapd and every command have in common: help, wrong usage and its words."""

from pathlib import Path

from harness import DAEMON, GRAPHTAP, THERMOSTAT, Case

SERVE = ["--check", "--logdir", "logs", "--model", "m=m"]


class UsageTest(Case):
    def check_refusals(self, program, cases):
        for args, message in cases:
            with self.subTest(args):
                done = self.call(*args, program=program, status=2)
                self.assertIn(message, done.stderr)
                self.assertTrue(done.stderr.endswith("\nRun with --help for more information.\n"))
        self.assertEqual(list(self.dir.iterdir()), [])

    def test_a_command_says_what_was_wrong(self):
        self.check_refusals(GRAPHTAP, [
            (["tial", "."], "graphtap has no command 'tial'"),
            (["exprt", "."], "did you mean 'export'?"),
            (["graph", "inspct", "m"], "graph has no command 'inspct'; did you mean 'inspect'?"),
            (["cat", ".", "--formt=x"], "cat has no flag '--formt'; did you mean '--format'?"),
            (["cat", ".", "--\x1b[31m"], "'--\\x1b[31m'"),
            (["cat", "a", "b"], "'b' is one argument too many"),
            (["run"], "MODEL is required"),
            (["run", THERMOSTAT], "Say what to run"),
            (["run", "m", "--feed", "x"], "--feed: 'x' is not NAME=FILE.npy"),
            (["graph", "quantize", "m", "-o=a.pb", "--feed", "x"], "'x' is not NAME=FILE.npy"),
            (["run", "m", "--step-timeout=0s"], "'0s' is not above 0"),
            (["run", "m", "--max-step-bytes=much"], "'much' is not"),
            (["run", "m", "--tap-as=x"], "'x' is not one of statistics, histogram"),
            (["cat", ".", "--format", "xml"], "--format: 'xml' is not one of text, jsonl"),
            (["cat", ".", "--since", "soon"], "'soon' is not a time"),
            (["cat", ".", "--grep", "("], "bad regular expression"),
            (["tail", ".", "-n", "-1"], "'-1' is not a whole number from 0"),
            (["dashboard", ".", "--listen=80"], "--listen: '80' is not an IP address and port"),
            (["replay", ".", "--step=1", "--check"], "--against"),
            (["repair", "."], "--out is required"),
            (["repair", ".", "-o", "a", "-o", "b"], "may be given only once"),
            # These would otherwise change the log in place, and look for the system's daemon.
            (["unarchive", ".", "-o", ""], "must not be empty"),
            (["job", "nudge", "m", "--logdir", ""], "--logdir: must not be empty"),
        ])
        self.assertIn("Subcommands:", self.call(status=2).stderr)

    def test_the_daemon_says_it_in_the_same_words(self):
        self.check_refusals(DAEMON, [
            (["--check", "--model", "m=m"], "--model requires --logdir"),
            ([*SERVE, "--model", "m"], "--model: 'm' is not NAME=PATH"),
            ([*SERVE, "--listen=80"], "--listen: '80' is not an IP address and port"),
            ([*SERVE, "--auth=x"], "--auth: 'x' is not one of token, none"),
            ([*SERVE, "--lisen=:1"], "graphtapd has no flag '--lisen'; did you mean '--listen'?"),
        ])

    def test_every_help_shows_an_example(self):
        listing = self.call("--help").stdout.split("Subcommands:\n")[1].split("\n\n")[0]
        commands = [line.split()[0] for line in listing.splitlines()]
        self.assertIn("tail", commands)
        for command in commands:
            self.assertIn(f"Examples:\n  graphtap {command} ", self.call(command, "--help").stdout)
        self.assertIn("graphtapd --config", self.call("--help", program=DAEMON).stdout)

    def test_the_version_describes_the_build_and_the_machine(self):
        for program in (GRAPHTAP, DAEMON):
            self.assertRegex(self.call("--version", program=program).stdout,
                             rf"^{program.name} \d+\.\d+\.\d+\ncommit: ([0-9a-f]{{12}}|unknown)")
        lines = self.call("--version", program=self.copy_graphtap("copy")).stdout.splitlines()
        self.assertEqual(lines[3], "GPU plugin: not installed")
        self.assertEqual("avx2" in lines[2].split(), "avx2" in Path("/proc/cpuinfo").read_text())
        plugin = self.write("copy/lib/graphtap/libgraphtap_cuda.so", "").resolve()
        self.assertIn(f"GPU plugin: {plugin}\n",
                      self.call("--version", program=self.dir / "copy/bin/graphtap").stdout)

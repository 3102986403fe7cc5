"""Nothing in a log, a model or a path can command a terminal."""

import json
import re

from harness import Case, constant
from records import image, scalar, text

NASTY = "a\x1b]0;x\x07\r\x7f\u009b2J\u202eb"
OUR_OWN = r"\x1b\[[\d;]*m|\r\x1b\[K"
CONTROL = r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]"


class TerminalTest(Case):
    def setUp(self):
        super().setUp()
        self.write(f"logs/{NASTY}/tfevents{NASTY}", scalar(1, NASTY) + b"damage" * 9
                   + text(2, "t" + NASTY, NASTY.encode()) + image(3, "i" + NASTY, b"\x89PNG"))

    def assert_harmless(self, *commands):
        for command in commands:
            with self.subTest(command):
                shown = re.sub(OUR_OWN, "", self.in_terminal(*command))
                self.assertNotRegex(shown, CONTROL)
                self.assertIn("2J", shown)

    def test_the_log_commands(self):
        self.assert_harmless(
            ["export", "logs", "--kind", "scalar,text"], ["export", "logs", "--format", "wide"],
            ["export", "logs", "--latest"], ["export", "logs", "--format", "jsonl"],
            ["export", "logs", "--files", "f" + NASTY], ["cat", "logs"], ["cat", "logs", "--merge"],
            ["cat", "logs", "--format", "jsonl"], ["tail", "logs", "--format", "jsonl"],
            ["tail", "logs", "--from-start", "--format", "jsonl"], ["ls", "logs"],
            ["ls", "logs", "--format", "json"], ["verify", "logs"],
            ["verify", "logs", "--format", "json"], ["repair", "logs", "-o", "r" + NASTY],
            ["rewrite", "logs", "-o", "w" + NASTY], ["unarchive", NASTY],
            ["cat", NASTY], ["cat", "logs", "--since", NASTY])

    def test_the_commands_for_models(self):
        quoted = "".join(f"\\{byte:03o}" for byte in NASTY.encode())
        self.write("m.pbtxt", constant("x", "DT_STRING", f'string_val: "{quoted}"')
                   + 'node { name: "say" op: "PrintV2" input: "x" }')
        self.write("odd.pbtxt", f'node {{ name: "x" op: "{quoted}" }}')
        self.assert_harmless(
            ["run", "m.pbtxt", "--fetch", "x", "--target", "say"],
            ["run", "odd.pbtxt", "--fetch", "x"],
            ["graph", "inspect", "m.pbtxt", "--node", "x"], ["graph", "inspect", "odd.pbtxt"],
            ["graph", "inspect", "odd.pbtxt", "--format", "json"],
            ["graph", "inspect", "odd.pbtxt", "--format", "dot"])

    def test_json_keeps_its_meaning_and_a_pipe_gets_the_very_bytes(self):
        shown = self.in_terminal("export", "logs", "--format", "jsonl")
        [line] = [line for line in shown.splitlines() if line.startswith("{")]
        self.assertEqual(json.loads(line)["tag"], NASTY)
        self.assertIn(f'"{NASTY}","{NASTY}",1,', self.call("export", "logs").stdout)

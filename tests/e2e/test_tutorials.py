"""The tutorials print what they show."""

import os
import re
import shutil
import subprocess

from harness import DAEMON, GRAPHTAP, ROOT, free_port
from service import ServiceCase


def mask(output):
    varying = (r"\d+-\d+-\d+ [\d:.]+|[\d.]+ ms|(?<=, on ).*|(?<=graphtapd ).*|[\d.]+(?= times as)"
               r"| +")
    return re.sub(varying, " ", output).rstrip()


class TutorialTest(ServiceCase):
    def follow(self, page):
        directory, port = self.dir / "conf/tutorial", str(free_port())
        shutil.copytree(ROOT / "conf/tutorial", directory,
                        ignore=shutil.ignore_patterns("*logs", "case", "refund", "candidate"))
        text = (ROOT / "docs" / page).read_text().replace("8501", port)
        text = text.replace("8502", str(free_port()))
        shown = re.findall(r"^\$ (.*)\n((?:[^$`].*\n)*)", text, re.MULTILINE)
        self.assertEqual(shown[0][0], "cd conf/tutorial")
        self.assertGreater(len(shown), 5)
        self.assertNotIn("--config", text)
        for command, output in shown[1:]:
            if daemon := re.fullmatch(r"graphtapd (.*) &", command):
                flags = daemon[1] + ("" if "--listen" in command else f" --listen 127.0.0.1:{port}")
                self.launch("-c", f'cd conf/tutorial && exec "$0" {flags}', DAEMON, program="bash")
            elif command == "kill $! && wait":
                self.stop(self.daemon)
            else:
                done = subprocess.run(
                    command, shell=True, cwd=directory, text=True, check=True,
                    stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                    env={**os.environ, "PATH": f"{GRAPHTAP.parent}:{os.environ['PATH']}"})
                self.assertEqual(mask(done.stdout), mask(output), command)

    def test_the_tutorial_does_what_it_shows(self):
        self.follow("tutorial.md")

    def test_the_first_try_of_drift_does_what_it_shows(self):
        self.follow("drift.md")

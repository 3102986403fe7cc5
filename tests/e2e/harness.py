"""Runs the real programs in a directory of their own."""

import json
import os
import pty
import shutil
import socket
import subprocess
import tempfile
import time
import unittest
from pathlib import Path
from unittest import mock

ROOT = Path(__file__).resolve().parents[2]
GRAPHTAP = Path(os.environ.get("GRAPHTAP", ROOT / "build/bin/graphtap"))
DAEMON = GRAPHTAP.with_name("graphtapd")
MODEL_PROGRAM = GRAPHTAP.parents[1] / "libexec/graphtap-models"
THERMOSTAT = ROOT / "conf/models/thermostat.pbtxt"
BUILD = GRAPHTAP.parents[1]
# Under the thread sanitizer, on a busy machine, the slowest command takes over a minute.
PATIENCE_SECONDS = 600 if BUILD.name == "build-tsan" else 60


def is_sanitized():
    return "GRAPHTAP_SANITIZE:STRING=\n" not in (BUILD / "CMakeCache.txt").read_text()


def constant(name, dtype, value):
    tensor = f"tensor {{ dtype: {dtype} {value} }}"
    return f'node {{ name: "{name}" op: "Const" attr {{ key: "value" value {{ {tensor} }} }} }}\n'


def counter_graph(stream="stdout"):
    """`say` prints 1, 2, 3 and so on, after `init`."""
    return constant("zero", "DT_INT64", "") + constant("one", "DT_INT64", "int64_val: 1") + f"""
        node {{ name: "v" op: "VariableV2" attr {{ key: "dtype" value {{ type: DT_INT64 }} }}
                attr {{ key: "shape" value {{ shape {{}} }} }} }}
        node {{ name: "init" op: "Assign" input: ["v", "zero"] }}
        node {{ name: "count" op: "AssignAdd" input: ["v", "one"] }}
        node {{ name: "line" op: "StringFormat" input: "count" }}
        node {{ name: "say" op: "PrintV2" input: "line"
                attr {{ key: "output_stream" value {{ s: "{stream}" }} }} }}
    """


def job(name, model, *lines):
    return "\n".join(["[[job]]", f'name = "{name}"', f'model = "{model}"', *lines, ""])


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError("waited in vain")
        time.sleep(0.005)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]


def without_changes(rows):
    """Every daemon records its starts, stops and profiles, which few tests are about."""
    return [row for row in rows if row["kind"] not in ("change", "profile")]


def json_lines(path):
    """The whole lines so far, but for changes."""
    return without_changes(json.loads(line) for line in path.read_bytes().split(b"\n")[:-1])


class Case(unittest.TestCase):
    def setUp(self):
        directory = tempfile.TemporaryDirectory(prefix="graphtap é ")
        self.addCleanup(directory.cleanup)
        self.dir = Path(directory.name)
        self.enterContext(mock.patch.dict(os.environ, GRAPHTAP_CACHE=str(self.dir / ".cache")))

    def write(self, name, contents, mode="wb"):
        path = self.dir / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open(mode) as file:
            file.write(contents.encode() if isinstance(contents, str) else contents)
        return path

    def copy_graphtap(self, prefix):
        """Copies both of its programs under `prefix`, and returns the one that users run."""
        for program in (GRAPHTAP, MODEL_PROGRAM):
            (self.dir / prefix / program.parent.name).mkdir(parents=True)
            shutil.copy(program, self.dir / prefix / program.parent.name)
        return self.dir / prefix / "bin/graphtap"

    def call(self, *args, status=0, program=GRAPHTAP, **options):
        done = subprocess.run([program, *map(str, args)], cwd=self.dir, capture_output=True,
                              **{"timeout": PATIENCE_SECONDS, **options})
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        self.assertEqual(done.returncode, status, done.stderr)
        return done

    def cat(self, *args):
        output = self.call("cat", *(args or ["logs"]), "--format", "jsonl").stdout
        rows = [json.loads(line) for line in output.split("\n")[:-1]]
        return rows if {"change", "profile"} & set(args) else without_changes(rows)

    def start(self, *args, program=GRAPHTAP, **options):
        """Its output goes to the files `.out` and `.err`, unless the options say otherwise."""
        out, err = (Path(tempfile.mktemp(dir=self.dir)) for _ in range(2))
        with out.open("wb") as stdout, err.open("wb") as stderr:
            process = subprocess.Popen([program, *map(str, args)], cwd=self.dir,
                                       **{"stdout": stdout, "stderr": stderr, **options})
        process.out, process.err = out, err
        self.addCleanup(lambda: (process.kill(), process.wait()))
        return process

    def start_daemon(self, *sections, **options):
        self.write("c.toml", "\n".join(['logdir = "logs"', *sections]))
        daemon = self.start("--config", "c.toml", program=DAEMON, **options)
        wait_until(lambda: b"starts at" in daemon.err.read_bytes() or daemon.poll() is not None)
        return daemon

    def stop(self, process):
        process.terminate()
        self.assertEqual(process.wait(PATIENCE_SECONDS), 0, process.err.read_text())

    def in_terminal(self, *args):
        ours, theirs = pty.openpty()
        environment = {**os.environ, "NO_COLOR": "", "TZ": "UTC"}
        self.start(*args, stdout=theirs, stderr=theirs, env=environment)
        os.close(theirs)
        shown = b""
        with open(ours, "rb", buffering=0) as terminal:
            try:
                while chunk := terminal.read(65536):
                    shown += chunk
            except OSError:  # How a terminal says that the program has gone.
                pass
        return shown.decode().replace("\r\n", "\n")

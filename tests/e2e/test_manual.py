"""The README and docs/: their commands run, their configs load, their C++ compiles, and their links
lead somewhere. test_tutorials.py runs the tutorials, tests/python the Python, and
scripts/check-install the installing."""

import itertools
import json
import os
import re
import shutil
import subprocess
import tempfile
import unittest

import records
from harness import DAEMON, GRAPHTAP, ROOT, constant, free_port, job, wait_until
from records import field, varint
from service import (ServiceCase, floats, line_graph, node, placeholder, queue, saved_model,
                     signature)
from stores import WEED, Seaweed, environment
from test_run import npy

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)

GRAPH = (line_graph() + node("layer/Relu", "Relu", "y") + node("logits", "Identity", "layer/Relu")
         + placeholder("batch") + queue("rows", 10, "batch")
         + node("enqueue", "NoOp", "^rows_put") + node("dequeue", "Identity", "rows_take"))
SAVED_MODEL = saved_model(GRAPH, signature("serving_default", {"x": floats("x")},
                                           {"y": floats("logits")}))

# Like TensorFlow Serving's own, it declares a column, and its first request sends a flat list.
HALF_PLUS_TWO = saved_model(
    placeholder("x", dims=[-1, 1]) + constant("a", "DT_FLOAT", "float_val: 0.5")
    + constant("b", "DT_FLOAT", "float_val: 2") + node("ax", "Mul", "a", "x")
    + node("y", "AddV2", "ax", "b"),
    signature("serving_default", {"x": ("x", "DT_FLOAT", [-1, 1])},
              {"y": ("y", "DT_FLOAT", [-1, 1])}))
REAL_HALF_PLUS_TWO = ROOT.parent / "shared/conformance/graphs/public/serving_half_plus_two_gpu"


def onnx_model():
    def op(name, source, result):
        return field(1, field(1, source) + field(2, result) + field(4, name))
    vector = field(2, field(1, b"\x08\x01" + field(2, field(1, b""))))
    inner = b"/layer4/0/Relu_output_0"
    return field(8, b"\x10" + varint(17)) + field(7, b"".join([
        op(b"Relu", b"input", inner), op(b"Neg", inner, b"output"),
        field(11, field(1, b"input") + vector), field(12, field(1, b"output") + vector)]))


def blocks(page, language):
    return [text for kind, text in FENCE.findall(page.read_text()) if kind == language]


def commands(page):
    lines = re.findall(r"^(?: {4}|\$ )((?:graphtapd?|curl) .*)", page.read_text(), re.MULTILINE)
    return [re.sub(r" +#.*", "", line) for line in lines]


def is_synopsis(line):
    """Whether it only shows a command's form, with [options], a|choice or a PLACEHOLDER."""
    return re.search(r" \[|\w\|\w| [A-Z]{3,}\b", re.sub("'.*?'", "", line))


def localized(line, port):
    """With the test's own paths, port and bucket."""
    for theirs, ours in [(" &$| >> .*", ""), ("([= ])/models/", r"\1models/"),
                         ("/var/log/graphtap", "logs"),
                         ("s3://bucket/", "s3://logs/"), (":(8501|8000|6007)", f":{port}"),
                         ("^curl", "curl -q --noproxy '*' -w '%{stderr}%{http_code}'"),
                         ("^graphtap (status|reload)$", r"\g<0> --config c.toml")]:
        line = re.sub(theirs, ours, line)
    return line


def is_up(process, line, port):
    if line.startswith("graphtapd"):
        return re.search(r"\bready\n", process.err.read_text())
    if line.startswith("graphtap dashboard"):
        return subprocess.call(["curl", "-qsf", "--noproxy", "*", "-o", os.devnull,
                                f"127.0.0.1:{port}/healthz"]) == 0
    return process.out.read_bytes()


class ManualTest(ServiceCase):
    def make_the_files_that_it_names(self):
        shutil.copytree(ROOT / "conf", self.dir / "conf", ignore=shutil.ignore_patterns("logs"))
        for name in ("models", "data"):
            shutil.copytree(ROOT / "conf" / name, self.dir / name)
        for name in ("saved_model", "my_saved_model", "scorer/1", "candidate"):
            self.write(f"{name}/saved_model.pbtxt", SAVED_MODEL)
        self.write("models/half_plus_two/00000123/saved_model.pbtxt", HALF_PLUS_TWO)
        for name in ("model.onnx", "models/scorer/1/model.onnx",
                     "models/repository/negate/1/model.onnx"):
            self.write(name, onnx_model())
        self.write(
            "models/models.config",
            'model_config_list { config { name: "half" base_path: "models/half_plus_two" } }')
        self.write("x.npy", npy([2, 4]))
        self.write("model.pbtxt", GRAPH)
        self.call("graph", "extract", "model.pbtxt", "--fetch", "y", "-o", "model.pb")
        for name in ("my_training_logs", "runs/a", "logs/training", "conf/logs/earlier"):
            self.write(f"{name}/events.out.tfevents.1", records.scalars(range(10), "loss"))

    def run_page(self, page, env):
        """In order. A program that goes on is left running until the page ends."""
        self.setUp()
        self.make_the_files_that_it_names()
        env = {**env, "PATH": f"{GRAPHTAP.parent}:{env['PATH']}", "GRAPHTAP_GPU_BACKEND": "test"}
        running, port = {}, 0
        if page.stem == "operating":  # It is about the installed service.
            self.publish("m/1", SAVED_MODEL)
            running["service"] = self.serve()
        for line in itertools.filterfalse(is_synopsis, commands(page)):
            if re.match(r"graphtapd .*--model|graphtap dashboard", line):
                port = free_port()
                line = f"{line.rstrip(' &')} --listen 127.0.0.1:{port}"
            if re.match(r"graphtapd .*--model", line):
                line += " --grpc-listen 127.0.0.1:0"
            line = localized(line, port)
            if not re.match(
                    r"graphtapd (?!.*--(check|print-config))|graphtap dashboard|graphtap tail .*-f",
                    line):
                done = self.call("-c", line, program="bash", env=env)
                if line.startswith("curl"):
                    self.assertRegex(done.stderr, "400$" if "Id: bad" in line else "200$")
                continue
            key = "graphtapd" if line.startswith("graphtapd") else line  # They share logdirs.
            if key in running:
                self.stop(running[key])
            running[key] = self.start("-c", f"exec {line}", program="bash", env=env)
            wait_until(lambda: is_up(running[key], line, port) or running[key].poll() is not None)
        for process in running.values():
            self.assertIsNone(process.poll(), process.err.read_text())
            self.stop(process)

    def test_its_commands_work(self):
        pages = [page for page in PAGES
                 if commands(page) and page.stem not in ("tutorial", "drift", "fleet")]
        self.assertGreater(len(pages), 8)
        for page in pages:
            with self.subTest(page.name):
                self.run_page(page, os.environ)

    @unittest.skipUnless(REAL_HALF_PLUS_TWO.exists(), "SKIPPED: there is no conformance suite")
    def test_its_first_request_is_answered_by_the_real_model_and_followed(self):
        model = json.loads((REAL_HALF_PLUS_TWO / "case.json").read_text())["model"]
        self.launch("--model", f"half={REAL_HALF_PLUS_TWO / model}", "--logdir", "logs",
                    "--listen", "127.0.0.1:0")
        follower = self.start("tail", "logs", "-f")
        request = localized(commands(ROOT / "docs/serving.md")[1], self.port)
        self.assertEqual(self.call("-c", request, program="bash").stdout,
                         '{"predictions":[2.5,3.0]}')
        wait_until(lambda: "first: 200 predict" in follower.out.read_text())

    @unittest.skipUnless(WEED, "SKIPPED: SeaweedFS is not installed")
    def test_its_commands_for_a_store_work(self):
        store = Seaweed(self.enterContext(tempfile.TemporaryDirectory()))
        self.addCleanup(store.kill)
        store.curl("PUT", "logs/logs/web-1/m/events.out.tfevents.1", records.scalars(range(3)))
        self.run_page(ROOT / "docs/fleet.md", environment(store.port, self.dir))

    def test_each_flag_that_it_gives_a_command_is_one_of_that_command(self):
        spans = [span for page in PAGES for span in
                 commands(page) + re.findall(r"`(graphtapd? [^`]*)`", page.read_text())]
        helps = {}
        for span in spans:
            words = span.split()
            if words[0] == "curl":
                continue
            depth = 1 if words[0] == "graphtapd" else 3 if words[1] == "graph" else 2
            for names in itertools.product(*(word.split("|") for word in words[1:depth])):
                if names not in helps:
                    helps[names] = self.call(*names, "--help",
                                             program=GRAPHTAP if names else DAEMON).stdout
                for flag in re.findall(r"(?<![\w-])--[a-z][\w-]*", span):
                    self.assertRegex(helps[names], rf"{flag}\b(?!-)", span)
        self.assertGreater(len(helps), 20)

    def test_its_configs_load(self):
        self.make_the_files_that_it_names()
        configs = [text for page in PAGES for text in blocks(page, "toml")]
        self.assertGreater(len(configs), 3)
        for text in configs:
            whole = text.replace('"/models/', '"models/')
            if "[[job]]" not in text:
                is_in_job = not re.match(r"\[(?!job\.)", text)
                work = 'fetch = "half"' if "[job.infeed]" in text else "serve = true"
                some_job = job("m", "saved_model", work)
                whole = some_job + whole if is_in_job else whole + some_job
            top = [line for line in ('logdir = "logs"', 'listen = "127.0.0.1:0"')
                   if not re.search(rf"^{line.split()[0]} =", text, re.MULTILINE)]
            self.write("c.toml", "\n".join([*top, whole]))
            with self.subTest(text):
                self.call("--config", "c.toml", "--check", program=DAEMON,
                          env=environment(free_port(), self.dir))

    def test_its_cpp_compiles(self):
        sources = [text for page in PAGES for text in blocks(page, "cpp")]
        self.assertGreater(len(sources), 2)
        headers = [f"-I{folder}" for folder in ROOT.glob("*/include")]
        for text in sources:
            if "int main" not in text:
                text = ("#include <graphtap/runtime/graph_builder.h>\n"
                        f"#include <graphtap/runtime/session.h>\nint main() {{\n{text}}}")
            self.call("-std=c++20", "-fsyntax-only", *headers, "-xc++", "-", program="g++",
                      input=text.encode())

    def test_its_links_lead_somewhere_and_the_readme_leads_to_every_page(self):
        def anchors(page):
            titles = re.findall(r"^#+ (.*)", FENCE.sub("", page.read_text()), re.MULTILINE)
            return [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]

        link = re.compile(r"\]\((?!http)([^)#]*)#?([^)]*)\)")
        links = {page: link.findall(FENCE.sub("", page.read_text())) for page in PAGES}
        for page, found in links.items():
            for path, anchor in found:
                target = page.parent / path if path else page
                self.assertTrue(target.exists(), f"{page.name}: {path}")
                if anchor:
                    self.assertIn(anchor, anchors(target), f"{page.name}: {path}")
        self.assertLessEqual(set(PAGES[1:]), {ROOT / path for path, _ in links[PAGES[0]]})

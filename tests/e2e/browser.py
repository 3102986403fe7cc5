"""Headless Chromium, or Firefox with BROWSER=firefox, through WebDriver's HTTP protocol."""

import base64
import http.client
import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from harness import PATIENCE_SECONDS, free_port, wait_until

ELEMENT = "element-6066-11e4-a52e-4f735466cecf"
ENTER, ESCAPE, TAB, BACKSPACE, HOME = "\ue007", "\ue00c", "\ue004", "\ue003", "\ue011"
LEFT, UP, RIGHT = "\ue012", "\ue013", "\ue014"
IS_FIREFOX = os.environ.get("BROWSER") == "firefox"
FLAGS = [
    "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--no-proxy-server",
    "--disable-background-networking", "--disable-component-update", "--disable-sync",
    "--disable-dev-shm-usage", "--autoplay-policy=no-user-gesture-required",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


class Browser:
    def __init__(self, width=1400, height=900):
        self.scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        log = Path(self.scratch.name, "driver.log")
        self.port = free_port()
        with log.open("w") as output:
            self.driver = subprocess.Popen(
                ["geckodriver" if IS_FIREFOX else "chromedriver", f"--port={self.port}"],
                stdout=output, stderr=output)
        wait_until(lambda: re.search("successfully on port|Listening on", log.read_text()))
        flags = [*FLAGS, f"--user-data-dir={log.parent}/data"]
        if os.geteuid() == 0:
            flags.append("--no-sandbox")  # Chromium will not start as root without it.
        chromium = {"goog:chromeOptions": {"binary": shutil.which("chromium"), "args": flags},
                    "goog:loggingPrefs": {"browser": "SEVERE"}}
        # Firefox looks up no name, so it reaches nothing but the addresses that a test gives.
        firefox = {"moz:firefoxOptions": {"args": ["-headless"], "prefs": {
            "network.proxy.type": 0, "network.dns.disabled": True, "media.autoplay.default": 0}}}
        self.prefix = "/session"
        self.prefix += "/" + self.post(
            "", capabilities={"alwaysMatch": firefox if IS_FIREFOX else chromium})["sessionId"]
        self.resize(width, height)

    def resize(self, width, height):
        self.post("/window/rect", width=width, height=height)
        if not IS_FIREFOX:  # Its windows cannot be as narrow as a phone.
            self.post("/goog/cdp/execute", cmd="Emulation.setDeviceMetricsOverride", params={
                "width": width, "height": height - 140, "deviceScaleFactor": 1, "mobile": False})

    def close(self):
        self.call("DELETE", "")
        self.driver.terminate()
        self.driver.wait()
        self.scratch.cleanup()

    def call(self, method, path, body=None):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_SECONDS)
        connection.request(method, self.prefix + path, body)
        reply = connection.getresponse()
        value = json.load(reply)["value"]
        connection.close()
        if reply.status != 200:
            raise RuntimeError(value["message"])
        return value

    def post(self, path, **body):
        return self.call("POST", path, json.dumps(body))

    def open(self, url):
        self.post("/url", url=url)

    def run(self, script, *args):
        """A promise that the script returns is waited for."""
        return self.post("/execute/sync", script=script, args=args)

    def texts(self, selector):
        """Of the elements that are shown."""
        return self.run("return [...document.querySelectorAll(arguments[0])]"
                        ".filter(e => e.checkVisibility()).map(e => e.textContent)", selector)

    def await_text(self, selector, text):
        try:
            wait_until(lambda: any(text in each for each in self.texts(selector)))
        except TimeoutError:
            raise AssertionError(f"no {text!r} in {self.texts(selector)}") from None

    def find(self, selector):
        wait_until(lambda: self.texts(selector))
        return self.post("/element", using="css selector", value=selector)

    def click(self, selector):
        self.post(f"/element/{self.find(selector)[ELEMENT]}/click")

    def type(self, selector, keys):
        self.post(f"/element/{self.find(selector)[ELEMENT]}/value", text=keys)

    def press(self, *keys):
        strokes = [{"type": way, "value": key} for key in keys for way in ("keyDown", "keyUp")]
        self.post("/actions", actions=[{"type": "key", "id": "keys", "actions": strokes}])

    def point(self, selector, *steps):
        """Each is "down", "up", a pause in seconds, or a place in pixels from its middle."""
        origin = self.find(selector)

        def action(step):
            if isinstance(step, str):
                return {"type": "pointer" + step.title(), "button": 0}
            if isinstance(step, float):
                return {"type": "pause", "duration": round(1000 * step)}
            x, y = step if isinstance(step, tuple) else (step, 0)
            return {"type": "pointerMove", "origin": origin, "x": x, "y": y}
        self.post("/actions", actions=[{"type": "pointer", "id": "mouse",
                                        "actions": list(map(action, steps))}])

    def errors(self):
        """What the console has had since the last call. Firefox does not say."""
        if IS_FIREFOX:
            return []
        return [entry["message"] for entry in self.post("/se/log", type="browser")]

    def screenshot(self, path):
        Path(path).write_bytes(base64.b64decode(self.call("GET", "/screenshot")))

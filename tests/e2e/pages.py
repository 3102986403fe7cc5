"""The dashboard in a browser, behind a proxy that adds a prefix and a network's delay."""

import contextlib
import random
import re
import socket
import socketserver
import threading
import time
import urllib.parse

import records
from browser import Browser
from dashboards import DashboardCase
from harness import wait_until

PREFIX = "/team/graphtap"


class SlowProxy(socketserver.ThreadingTCPServer):
    """Holds each piece of data for up to 40 ms, so that replies overtake each other."""

    daemon_threads = True

    def __init__(self, case):
        super().__init__(("127.0.0.1", 0), Proxied)
        self.case, self.port, self.delays = case, self.server_address[1], random.Random(1)
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


class Proxied(socketserver.BaseRequestHandler):
    def pump(self, source, sink, change=lambda data: data):
        with contextlib.suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 20):
                time.sleep(self.server.delays.uniform(0, 0.04))
                sink.sendall(change(data))
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

    def handle(self):
        def strip_prefix(data):
            return re.sub(rb"^GET (%b)?" % PREFIX.encode(),
                          lambda found: b"GET " if found[1] else b"GET /outside", data)
        with (contextlib.suppress(OSError),
              socket.create_connection(("127.0.0.1", self.server.case.port)) as server):
            threading.Thread(target=self.pump, args=[self.request, server, strip_prefix],
                             daemon=True).start()
            self.pump(server, self.request)


def say(step, text, wall_time=None):
    plugin = records.field(9, records.field(1, records.field(1, b"text")))
    tensor = records.field(8, b"\x08\x07" + records.field(8, text.encode()))
    return records.event(step, "said", plugin + tensor, wall_time)


class PageCase(DashboardCase):
    @classmethod
    def setUpClass(cls):
        cls.page = Browser()
        cls.addClassCleanup(cls.page.close)

    def visit(self, view=""):
        if not hasattr(self, "proxy"):
            self.proxy = SlowProxy(self)
            self.addCleanup(self.proxy.close)
            self.addCleanup(self.check_console)
        self.page.open("about:blank")
        self.page.open(f"http://127.0.0.1:{self.proxy.port}{PREFIX}/#{view}")
        self.page.await_text("#link", "live")

    def check_console(self):
        errors = self.page.errors()
        self.page.open("about:blank")
        self.assertEqual([error for error in errors if "Failed to load resource" not in error], [])

    def view(self):
        return dict(urllib.parse.parse_qsl(self.page.run("return location.hash.slice(1)")))

    def await_equal(self, look, expected):
        with contextlib.suppress(TimeoutError):
            return wait_until(lambda: look() == expected)
        self.assertEqual(look(), expected)

    def await_texts(self, selector, texts):
        self.await_equal(lambda: self.page.texts(selector), texts)

    def await_rows(self, texts):
        self.await_texts(".row > :last-child", texts)

    def property_of(self, selector, name):
        return self.page.run("const found = document.querySelector(arguments[0]);"
                             "return found && found[arguments[1]]", selector, name)

    @contextlib.contextmanager
    def traffic(self, write):
        """Calls `write` with 0, 1, 2 and so on, every few milliseconds."""
        is_over = threading.Event()

        def work():
            step = 0
            while not is_over.wait(0.01):
                write(step)
                step += 1
        thread = threading.Thread(target=work)
        thread.start()
        try:
            yield
        finally:
            is_over.set()
            thread.join()

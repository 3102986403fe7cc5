"""A made-up store on loopback that goes just past each limit of docs/limits.md."""

import http.server
import os
import threading
from urllib.parse import parse_qs, urlsplit

from harness import PATIENCE_SECONDS, Case, is_sanitized
from stores import environment

MIB = 2**20


def page(first, count, total):
    entries = "".join(f"<Contents><Key>logs/tfevents.{i}</Key><Size>0</Size>"
                      "<LastModified>2026-01-01T00:00:00Z</LastModified></Contents>"
                      for i in range(first, min(first + count, total)))
    return (f"<ListBucketResult>{entries}<IsTruncated>{first + count < total}</IsTruncated>"
            f"<NextContinuationToken>{first + count}</NextContinuationToken></ListBucketResult>")


class Answering(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        token = parse_qs(urlsplit(self.path).query).get("continuation-token", [0])[0]
        status, body = self.server.answer(int(token))
        self.server.requests += 1
        self.send_response_only(status)
        self.end_headers()
        self.wfile.write(body.encode())


class StoreLimitsTest(Case):
    def setUp(self):
        super().setUp()
        self.store = http.server.HTTPServer(("127.0.0.1", 0), Answering)
        self.store.requests = 0
        threading.Thread(target=self.store.serve_forever, daemon=True).start()
        self.addCleanup(self.store.server_close)
        self.addCleanup(self.store.shutdown)

    def cat_from(self, answer, status=1, timeout=PATIENCE_SECONDS, **variables):
        self.store.answer = answer
        variables = environment(self.store.server_address[1], self.dir, **variables)
        return self.call("cat", "s3://b/logs", status=status, env=variables, timeout=timeout).stderr

    def test_a_listing(self):
        # Under the thread sanitizer, this takes about a minute.
        timeout = PATIENCE_SECONDS * (10 if is_sanitized() else 1)
        error = self.cat_from(lambda first: (200, page(first, 1000, 2_000_001)), timeout=timeout)
        self.assertIn("there are over 2000000 objects; give a longer prefix", error)

    def test_a_reply(self):
        self.cat_from(lambda _: (200, page(0, 1, 1).ljust(16 * MIB)), status=0)
        self.assertIn("the store's reply is over 16 MiB",
                      self.cat_from(lambda _: (200, page(0, 1, 1).ljust(16 * MIB + 1))))

    def test_tries(self):
        self.assertIn("the store answered 503", self.cat_from(lambda _: (503, "")))
        self.assertEqual(self.store.requests, 4)

    def test_a_file_of_settings_wherever_it_is(self):
        for name, variables in [("big", {"AWS_CONFIG_FILE": "big"}), (".aws/credentials", {})]:
            os.truncate(self.write(name, ""), MIB + 1)
            self.assertIn(f"{name}: the file has 1048577 bytes, and the limit is 1 MiB",
                          self.cat_from(lambda _: (200, page(0, 1, 1)), **variables))

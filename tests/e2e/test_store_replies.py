"""A made-up store on loopback, whose successes are not always what they seem."""

import hashlib
import http.server
import json
import re
import threading
from urllib.parse import parse_qs, unquote, urlsplit

from harness import DAEMON, Case, constant, counter_graph, job
from records import scalars
from stores import environment

ERROR = b"<Error><Code>InternalError</Code><Message>Try again</Message></Error>"


def etag(data):
    return f'"{hashlib.sha256(data).hexdigest()[:32]}"'


class Storing(http.server.BaseHTTPRequestHandler):
    def answer(self):
        url = urlsplit(self.path)
        query = {name: value for name, [value] in parse_qs(url.query, True).items()}
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        kinds = {"list-type": "list", "uploads": "start", "partNumber": "part",
                 "uploadId": "complete" if self.command == "POST" else "abort"}
        kind = next((kinds[name] for name in kinds if name in query), self.command.lower())
        self.server.keys.append(re.search("Credential=([^/]*)", self.headers["Authorization"])[1])
        status, headers, data = self.server.spoil(kind) or getattr(self, kind)(
            unquote(url.path).removeprefix("/b/"), query, body)
        self.server.traffic += len(body) + len(data)
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def list(self, _, query, body):
        keys = sorted(key for key in self.server.objects if key.startswith(query["prefix"]))
        first = int(query.get("continuation-token", 0))
        end = first + int(query["max-keys"])
        entries = "".join(
            f"<Contents><Key>{key}</Key><Size>{len(self.server.objects[key])}</Size>"
            f"<ETag>{etag(self.server.objects[key])}</ETag>"
            "<LastModified>2026-01-01T00:00:00Z</LastModified></Contents>"
            for key in keys[first:end])
        more = f"<NextContinuationToken>{end}</NextContinuationToken>" if end < len(keys) else ""
        return 200, {}, f"<ListBucketResult>{entries}{more}</ListBucketResult>".encode()

    def get(self, key, query, body):
        first, last = map(int, re.findall(r"\d+", self.headers["Range"]))
        data = self.server.objects[key]
        return 206, {"ETag": etag(data)}, data[first:last + 1]

    def put(self, key, query, body):
        self.server.objects[key] = body
        return 200, {"ETag": etag(body)}, b""

    def start(self, key, query, body):
        self.server.parts = {}
        return 200, {}, (b"<InitiateMultipartUploadResult><UploadId>1</UploadId>"
                         b"</InitiateMultipartUploadResult>")

    def part(self, key, query, body):
        self.server.parts[int(query["partNumber"])] = body
        return 200, {"ETag": etag(body)}, b""

    def complete(self, key, query, body):
        self.server.objects[key] = b"".join(part for _, part in sorted(self.server.parts.items()))
        return 200, {}, b'<?xml version="1.0"?>\n  <CompleteMultipartUploadResult/>'

    def abort(self, key, query, body):
        return 204, {}, b""

    do_GET = do_PUT = do_POST = do_DELETE = answer


class StoreRepliesTest(Case):
    def setUp(self):
        super().setUp()
        self.store = http.server.HTTPServer(("127.0.0.1", 0), Storing)
        self.store.objects, self.store.keys, self.store.traffic = {}, [], 0
        self.store.spoil = lambda kind: None
        threading.Thread(target=self.store.serve_forever, args=[0.01], daemon=True).start()
        self.addCleanup(self.store.server_close)
        self.addCleanup(self.store.shutdown)
        self.env = environment(self.store.server_address[1], self.dir)
        self.write("m.pbtxt", counter_graph())

    def spoil_in_turn(self, replies):
        """Each kind of request gets its own list of replies first."""
        self.store.spoil = lambda kind: replies[kind].pop() if replies.get(kind) else None

    def upload(self, steps=1, *sections):
        self.write("c.toml", "\n".join([
            'logdir = "logs"', *sections, '[upload]\nurl = "s3://b/logs"\nhost = "h"\nevery = "1h"',
            job("j", "m.pbtxt", 'init = "init"', 'target = "say"', 'every = "0s"',
                f"steps = {steps}")]))
        return self.call("--config", "c.toml", program=DAEMON, env=self.env).stderr

    def print_much(self):
        """The segment then needs two parts."""
        self.write("m.pbtxt", constant("init", "DT_STRING", f'string_val: "{"x" * 2**20}"')
                   + 'node { name: "say" op: "PrintV2" input: "init" }')

    def assert_stored(self):
        segments = {f"logs/h/j/{path.name}": etag(path.read_bytes())
                    for path in self.dir.glob("logs/j/events.*")}
        self.assertTrue(segments)
        self.assertEqual({key: etag(data) for key, data in self.store.objects.items()
                          if "tfevents" in key}, segments)

    def read(self, status=0):
        return self.call("export", "s3://b/logs", env=self.env, status=status)

    def test_each_step_of_an_upload_is_sent_again_after_a_false_success(self):
        self.print_much()
        replies = {kind: [(200, {}, b""), (200, {"ETag": '"1"'}, ERROR)]
                   for kind in ("list", "start", "part", "complete", "put")}
        replies["complete"].append((200, {}, b"<CompleteMultipartUploadResult><ETag>"))
        self.spoil_in_turn(replies)
        self.upload(10, 'write_timeout = "1m"')
        self.assertFalse(any(replies.values()))
        self.assert_stored()
        self.assertIn("logs/h/j/graphtap.manifest", self.store.objects)

    def test_a_segment_whose_upload_never_completes_is_kept_and_sent_later(self):
        self.print_much()
        self.store.spoil = lambda kind: (200, {}, b"  ") if kind == "complete" else None
        log = self.upload(10, 'write_timeout = "1m"', '[retention]\nmax_age = "1ms"')
        self.assertIn("answered 200, but with no CompleteMultipartUploadResult", log)
        self.assertIn("1 segment(s) are left for the next start", log)
        self.assertEqual(self.store.objects, {})
        self.store.spoil = lambda kind: None
        self.upload()
        self.assertEqual(len(list(self.dir.glob("logs/j/events.*"))), 2)
        self.assert_stored()

    def test_a_reader_takes_no_false_success_for_the_objects_bytes(self):
        data = self.store.objects["logs/tfevents"] = scalars(range(10))
        own = {"ETag": etag(data)}
        for replies in ([(200, {}, b""), (200, {}, ERROR), (206, own, data[:len(data) // 2])],
                        [(206, {**own, "Content-Range": "bytes 1-9/9"}, data[::-1])]):
            self.spoil_in_turn({"get": replies})
            done = self.read()
            self.assertEqual((len(done.stdout.split()), done.stderr, replies), (11, "", []))
        self.store.spoil = lambda kind: (200, own, b"") if kind == "get" else None
        self.assertIn(f"with 0 bytes in place of {len(data)}", self.read(status=1).stderr)

    def test_a_listing_goes_on_while_it_has_a_token(self):
        self.store.objects = {f"logs/{i:04}.tfevents": b"" for i in range(1000)}
        self.store.objects["logs/last.tfevents"] = scalars([7])
        self.assertEqual(self.read().stdout.split()[1:], [".,x,7,1000000007,7"])

    def test_a_round_costs_no_more_in_an_old_run(self):
        def cost():
            self.store.keys, self.store.traffic = [], 0
            self.upload()
            return len(self.store.keys), self.store.traffic

        cost()
        young_requests, _ = cost()
        self.upload(1100, '[rotation]\nmax_bytes = "1KiB"')
        self.store.objects.update({f"logs/h/j/events.out.tfevents.{i}": b"" for i in range(3000)})
        requests, traffic = cost()
        self.assertEqual(requests, young_requests)
        self.assertLess(traffic, 60_000)

    def test_a_profiles_service_endpoint_and_credential_process_are_used(self):
        self.store.objects["logs/tfevents"] = scalars([7])
        self.write("the keys", json.dumps({"Version": 1, "AccessKeyId": "made",
                                           "SecretAccessKey": "s",
                                           "Expiration": "2999-01-01T00:00:00Z"}))
        self.write(".aws/config", '[default]\nservices = own\n'
                   "credential_process = sh -c \"echo >>runs; cat 'the keys'\"\n"
                   "[services own]\ns3 =\n"
                   f"  endpoint_url = {self.env['AWS_ENDPOINT_URL']}\n")
        # Should the endpoint be passed over, the request goes to this store as to a proxy.
        self.env["https_proxy"] = self.env.pop("AWS_ENDPOINT_URL")
        del self.env["AWS_ACCESS_KEY_ID"], self.env["AWS_SECRET_ACCESS_KEY"]
        self.assertEqual(self.read().stdout.split()[1:], [".,x,7,1000000007,7"])
        self.upload()
        self.assertEqual(set(self.store.keys), {"made"})
        self.assertEqual((self.dir / "runs").read_text(), "\n\n")

"""HTTPS, on the daemon and on `graphtap dashboard`."""

import http.client
import json
import signal
import ssl

from certificates import TLS, issue
from harness import DAEMON, PATIENCE_SECONDS, job, wait_until
from service import ONE, RELEASE, WAIT, Load, ServiceCase, identity_model, line_model, read_reply

PREDICT = "/v1/models/m:predict"


class TlsTest(ServiceCase):
    def setUp(self):
        super().setUp()
        issue(self.dir, "ca")
        issue(self.dir, "server", "ca")
        self.context = ssl.create_default_context(cafile=self.dir / "ca.crt")

    def connect(self):
        connection = http.client.HTTPSConnection("127.0.0.1", self.port, context=self.context,
                                                 timeout=PATIENCE_SECONDS)
        self.addCleanup(connection.close)
        return connection

    def https(self, path, body=None, *flags):
        return self.curl(path, body, "--cacert", "ca.crt", *flags, scheme="https")

    def served_name(self):
        with self.context.wrap_socket(self.open_socket(), server_hostname="localhost") as secure:
            return secure.getpeercert()["subject"][0][0][1]

    def renew(self, name):
        issue(self.dir, name, "ca")
        for suffix in ("crt", "key"):
            (self.dir / f"{name}.{suffix}").rename(self.dir / f"server.{suffix}")

    def test_the_models_and_the_dashboard_answer_only_over_tls(self):
        issue(self.dir, "middle", "ca", is_authority=True)
        issue(self.dir, "server", "middle")
        chain = (self.dir / "server.crt").read_text() + (self.dir / "middle.crt").read_text()
        self.write("server.crt", "\ufeffsubject=localhost\n" + chain.replace("\n", "\r\n"))
        self.publish("m/1", line_model())
        self.launch("--model=m=m", "--logdir=logs", "--listen=127.0.0.1:0",
                    "--tls-certificate-file=server.crt", "--tls-key-file=server.key")
        self.assertEqual(self.https(PREDICT, ONE, "-H", "X-Request-Id: safe")[:2],
                         (200, '{"predictions":[2.5]}'))
        self.assertEqual(self.https("/v2/models/m/ready").status, 200)
        wait_until(lambda: "safe" in self.https("/api/events?kind=request").body)
        self.assertEqual(self.curl("/healthz")[:2],
                         (400, '{"error":"This port speaks TLS, so use https://."}'))
        self.stop(self.daemon)

    def test_large_bodies_pass_both_ways_and_a_refusal_reaches_a_client_that_still_sends(self):
        self.publish("m/1", identity_model(x="DT_STRING"))
        self.serve(top=['http.max_body_bytes = "20MB"', TLS])
        text = "0123456789" * 1_500_000
        self.assertTrue(self.predict({"inputs": text}).body == {"outputs": text})
        self.assertEqual(
            self.https(PREDICT, json.dumps({"inputs": text * 2}), "-H", "Expect:").status, 413)

    def test_a_client_needs_a_certificate_that_the_listed_authority_signed(self):
        issue(self.dir, "clients")
        issue(self.dir, "friend", "clients")
        issue(self.dir, "stranger", "ca")
        self.serve(top=[TLS, 'client_ca_file = "clients.crt"'])
        self.assertEqual(
            self.https(PREDICT, ONE, "--cert", "friend.crt", "--key", "friend.key").status, 200)
        for name in (None, "stranger"):
            if name:
                self.context.load_cert_chain(self.dir / f"{name}.crt", self.dir / f"{name}.key")
            with self.assertRaises(OSError):
                self.predict()
        self.assertEqual(len(self.requests()), 1)

    def test_a_reload_renews_the_certificate_and_drops_no_call(self):
        self.serve(top=["workers = 4", TLS])
        waiting = self.send(WAIT)
        with Load(self, threads=2) as load:
            for name in ("second", "third"):
                self.renew(name)
                self.admin("reload")
                self.assertEqual(self.served_name(), name)
            self.write("server.key", (self.dir / "ca.key").read_text())
            self.assertIn("is not that of the first certificate",
                          self.admin("reload", status=1).stderr)
            self.assertEqual(self.served_name(), "third")
        self.assertEqual((load.errors, {reply.status for reply in load.replies}), ([], {200}))
        self.predict(RELEASE)
        self.assertEqual(read_reply(waiting).status, 200)

    def test_reload_every_finds_a_renewed_certificate(self):
        self.serve(top=['reload_every = "1s"', TLS])
        self.renew("second")
        wait_until(lambda: self.served_name() == "second")

    def test_a_stop_waits_until_a_slow_client_has_its_reply(self):
        self.publish("m/1", identity_model(x="DT_STRING"))
        self.serve(top=[TLS])
        text = "x" * 20_000_000
        connection = self.send({"inputs": text})
        wait_until(self.requests)
        self.daemon.terminate()
        wait_until(lambda: "stopping" in self.log())
        self.assertTrue(read_reply(connection).body == {"outputs": text})
        self.assertEqual(self.daemon.wait(PATIENCE_SECONDS), 0)

    def test_a_client_that_never_shakes_hands_is_dropped_and_holds_up_nobody(self):
        self.serve(top=['http.client_timeout = "1s"', TLS])
        silent = self.open_socket()
        garbled = self.open_socket()
        garbled.sendall(b"\x16\x03\x01\xff\xff" + bytes(100))
        self.assertEqual(self.predict().status, 200)
        self.assertEqual(silent.recv(1), b"")

    def test_a_wrong_file_is_named_and_the_key_is_never_shown(self):
        self.publish("m/1", line_model())
        self.call("pkey", "-in", "server.key", "-aes128", "-passout", "pass:word", "-out",
                  "locked.key", program="openssl")
        secret = (self.dir / "server.key").read_text().splitlines()[1]
        self.write("ssl.config", f'server_key "{secret}"')
        for lines, words in [('certificate_file = "server.key"\nkey_file = "server.key"',
                              "server.key: it holds no certificate"),
                             ('certificate_file = "server.crt"\nkey_file = "server.crt"',
                              "server.crt: it holds no private key"),
                             ('certificate_file = "server.crt"\nkey_file = "locked.key"',
                              "locked.key: the key has a password"),
                             ('client_ca_file = "ca.crt"', "certificate_file"),
                             ('ssl_config_file = "ssl.config"', "ssl.config: line 1, column 12"), ]:
            self.configure("[tls]", lines, job("m", "m", "serve = true"))
            error = self.call("--config", "c.toml", "--check", program=DAEMON, status=1).stderr
            self.assertIn(words, error)
            self.assertNotIn(secret, error)

    def test_graphtap_dashboard_speaks_tls_and_renews_at_a_hang_up(self):
        self.call("run", self.write("m/saved_model.pbtxt", line_model()), "--fetch", "half",
                  "--logdir", "logs")
        dashboard = self.start("dashboard", "logs", "--listen=127.0.0.1:0",
                               "--tls-certificate-file=server.crt", "--tls-key-file=server.key")
        address = wait_until(dashboard.out.read_text)
        self.assertRegex(address, "^https://")
        self.port = int(address.strip("/\n").split(":")[2])
        self.assertIn("half", self.https("/api/tags").body)
        self.renew("second")
        dashboard.send_signal(signal.SIGHUP)
        wait_until(lambda: self.served_name() == "second")
        self.stop(dashboard)

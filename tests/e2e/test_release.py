"""The release archive and the container image, each run in a root that holds nothing else."""

import functools
import http.server
import json
import os
import shutil
import signal
import ssl
import subprocess
import tempfile
import threading
import unittest
from pathlib import Path

from harness import BUILD, PATIENCE_SECONDS, ROOT, constant, is_sanitized, wait_until
from service import WAIT, ServiceCase, line_model, node

PLUGIN = "lib/graphtap/libgraphtap_cuda.so"
CAN_CONFINE = subprocess.run(["unshare", "--mount", "--pid", "--fork", "--mount-proc", "true"],
                             capture_output=True).returncode == 0
needs_root = unittest.skipUnless(CAN_CONFINE, "SKIPPED: only root can make a bare system")


@functools.cache
def make_archive():
    out = tempfile.TemporaryDirectory()
    unittest.addModuleCleanup(out.cleanup)
    subprocess.run([ROOT / "packaging/archive/make", BUILD, out.name], check=True,
                   stdout=subprocess.DEVNULL)
    [archive] = Path(out.name).iterdir()
    return archive


class EmptyBucket(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        body = b"<ListBucketResult><IsTruncated>false</IsTruncated></ListBucketResult>"
        self.server.requests += 1
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class BareCase(ServiceCase):
    """Runs programs as process 1 of a system whose root is the directory `root`."""

    confinement = []
    variables = {}

    def confined(self, *command):
        (self.dir / "root/proc").mkdir(exist_ok=True)
        return ["-i", *(f"{name}={value}" for name, value in self.variables.items()),
                shutil.which("unshare"), "--pid", "--fork", "--kill-child", "--mount-proc",
                "--root=root", *self.confinement, *command]

    def inside(self, *command, **options):
        return self.call(*self.confined(*command), program="env", **options)

    def launch_inside(self, *command):
        """Returns the daemon's process id, as this system sees it."""
        outer = self.launch(*self.confined(*command), program="env").pid
        return int(Path(f"/proc/{outer}/task/{outer}/children").read_text())

    def end(self, pid, number=signal.SIGTERM):
        os.kill(pid, number)
        return self.daemon.wait(PATIENCE_SECONDS)


@unittest.skipIf(is_sanitized(), "SKIPPED: nobody ships a build with a sanitizer")
class ArchiveTest(BareCase):
    # The loader would split a path at the colon or the semicolon.
    TOP = "/opt/a: b; é"

    def setUp(self):
        super().setUp()
        self.top = self.dir / f"root{self.TOP}"
        self.top.mkdir(parents=True)
        self.call("-xf", make_archive(), "--strip-components=1", "-C", self.top, program="tar")
        self.graphtap = f"{self.TOP}/bin/graphtap"

    def test_it_has_one_folder_with_the_manual_and_a_licence_for_each_library(self):
        name = make_archive().name.removesuffix(".tar.gz")
        self.assertRegex(name, r"^graphtap-\d+\.\d+\.\d+-linux-\w+$")
        paths = self.call("-tf", make_archive(), program="tar").stdout.splitlines()
        self.assertEqual({path.split("/")[0] for path in paths}, {name})
        for path in ["examples/demo.toml", "share/man/man8/graphtapd.8.gz", "docs/install.md",
                     "LICENSE", "licenses/libc6", "licenses/libjs-dygraphs", "licenses/libgomp1"]:
            self.assertTrue((self.top / path).is_file(), path)
        self.assertIn("ExecStart=/opt/graphtap/bin/graphtapd\n",
                      (self.top / "systemd/graphtapd.service").read_text())
        self.assertEqual((self.top / PLUGIN).exists(), (BUILD / PLUGIN).exists())

    def test_nothing_in_it_looks_for_a_library_in_the_working_directory(self):
        files = [*self.top.glob("bundle/*"), *self.top.glob(PLUGIN)]
        self.assertNotRegex(self.call("-d", *files, program="readelf").stdout,
                            r"path: \[(.*:)?(:.*)?\]")

    def test_it_loads_no_library_of_a_host_that_has_them_all(self):
        (self.dir / "tap").symlink_to(self.top / "bin/graphtap")
        loaded = self.call("ops", program=self.dir / "tap", env={"LD_DEBUG": "libs"}).stderr
        paths = [line.split("calling init: ")[1] for line in loaded.splitlines()
                 if "calling init: " in line and ".so" in line]
        self.assertIn("libdnnl", " ".join(paths))
        self.assertEqual({Path(path).parent.resolve() for path in paths},
                         {(self.top / "bundle").resolve()})

    def test_it_decodes_legacy_encodings_with_the_part_of_icu_that_it_keeps(self):
        graph = (constant("bytes", "DT_STRING", r'string_val: "\223\372\226\173"')
                 + node("decoded", "UnicodeDecode", "bytes", input_encoding='s: "Shift_JIS"'))
        done = self.call("run", self.write("g.pbtxt", graph), "--fetch", "decoded:1",
                         program=self.top / "bin/graphtap")
        self.assertIn(f"{ord('日')} {ord('本')}", done.stdout)

    @needs_root
    def test_it_serves_records_and_shows_the_dashboard_with_nothing_else_installed(self):
        self.publish("root/m/1", line_model())
        pid = self.launch_inside(f"{self.TOP}/bin/graphtapd", "--model", "m=/m", "--logdir",
                                 "/logs", "--listen", "127.0.0.1:0")
        self.assertEqual(Path(f"/proc/{pid}/comm").read_text(), "graphtapd\n")
        self.assertEqual(self.predict(request_id="first").body, {"predictions": [2.5]})
        self.assertIn("Dygraph", self.curl("/static/dygraph.min.js").body)
        wait_until(lambda: "first" in self.curl("/api/events?kind=request").body)
        self.assertEqual(self.end(pid), 0, self.log())
        self.assertIn("first", self.inside(self.graphtap, "cat", "/logs").stdout)
        self.assertIn("serving_default",
                      self.inside(self.graphtap, "graph", "inspect", "/m/1").stdout)

    @needs_root
    def test_it_takes_time_zones_from_the_host(self):
        shutil.copytree(ROOT / "tests/golden/v1/logs", self.dir / "root/logs")
        self.variables = {"TZ": "Asia/Tokyo"}
        refused = self.inside(self.graphtap, "cat", "/logs", "--since", "03:00", status=2)
        self.assertIn("not a time zone", refused.stderr)
        zone = "usr/share/zoneinfo/Asia/Tokyo"
        self.write(f"root/{zone}", Path("/", zone).read_bytes())
        self.assertEqual(self.inside(self.graphtap, "cat", "/logs").stdout,
                         self.call("cat", "root/logs", env=self.variables).stdout)

    @needs_root
    def test_it_trusts_the_certificates_of_the_host_wherever_it_keeps_them(self):
        self.call("req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", "key", "-out", "cert",
                  "-subj", "/CN=store", "-addext", "subjectAltName=IP:127.0.0.1", program="openssl")
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.dir / "cert", self.dir / "key")
        store = http.server.HTTPServer(("127.0.0.1", 0), EmptyBucket)
        self.addCleanup(store.server_close)
        store.socket = context.wrap_socket(store.socket, server_side=True)
        threading.Thread(target=store.serve_forever).start()
        self.addCleanup(store.shutdown)
        self.variables = {"AWS_ENDPOINT_URL": f"https://127.0.0.1:{store.server_port}"}
        stranger = next(Path("/usr/share/ca-certificates/mozilla").glob("*.crt"))
        for place in ["etc/ssl/certs/ca-certificates.crt", "etc/ssl/ca-bundle.pem",
                      "etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem"]:
            for certificate, is_trusted in [(stranger, False), (self.dir / "cert", True)]:
                store.requests = 0
                bundle = self.write(f"root/{place}", certificate.read_bytes())
                errors = self.inside(self.graphtap, "ls", "s3://bucket/logs", status=1).stderr
                self.assertEqual(store.requests > 0, is_trusted, errors)
                bundle.unlink()


@unittest.skipIf(is_sanitized(), "SKIPPED: nobody ships a build with a sanitizer")
@needs_root
class ImageTest(BareCase):
    """Buildah makes the image. Its files then run with the user and variables of its config."""

    def buildah(self, *args):
        return self.call("--root", self.dir / "store", "--runroot", self.dir / "run",
                         "--storage-driver", "vfs", *args, program="buildah", timeout=600).stdout

    def setUp(self):
        super().setUp()
        self.buildah("build", "--format", "docker", "--pull-never", "-f", ROOT / "Containerfile",
                     "-t", "graphtap", make_archive().parent)
        image = json.loads(self.buildah("inspect", "--type", "image", "graphtap"))
        self.config = image["Docker"]["config"]
        container = self.buildah("from", "--pull-never", "graphtap").strip()
        Path(self.buildah("mount", container).strip()).rename(self.dir / "root")
        user, group = self.config["User"].split(":")
        self.confinement = ["--setuid", user, "--setgid", group]
        self.variables = dict(entry.split("=", 1) for entry in self.config["Env"])

    def test_it_serves_as_an_ordinary_user_and_ends_cleanly_as_process_one(self):
        self.assertEqual(set(self.config["Volumes"]), {"/models", "/logs"})
        self.publish("root/models/model/1", line_model())
        self.call("-R", "a+rX", "root/models", program="chmod")
        command = self.config["Entrypoint"]
        health_check = self.config["Healthcheck"]["Test"][1:]
        self.assertIn("token", self.inside(*command, status=1).stderr)
        self.inside(*health_check, status=1)

        for name in ("token", "dashboard-token"):
            self.write(f"root/run/secrets/graphtap.{name}", f"the-{name}\n")
        self.call("-R", "a+rX", "root/run", program="chmod")
        pid = self.launch_inside(*command, "--listen=127.0.0.1:0", "--grpc-listen=127.0.0.1:0")
        self.assertEqual(Path(f"/proc/{pid}").stat().st_uid, 65532)
        self.inside(*health_check)
        caller = ["-H", "Authorization: Bearer the-token", "-H", "X-Request-Id: first"]
        route = "/v1/models/model:predict"
        self.assertEqual(self.curl(route, {"instances": [1.0]}).status, 401)
        self.assertIn("2.5", self.curl(route, {"instances": [1.0]}, *caller).body)
        wait_until(lambda: "first" in self.curl("/api/events?kind=request", None, "-u",
                                                "me:the-dashboard-token").body)
        self.assertEqual(self.end(pid), 0, self.log())

        # With a config of any name the health check still finds the daemon, and a second signal
        # still ends a daemon that waits for a request.
        self.variables["CREDENTIALS_DIRECTORY"] = "/none"
        self.write("root/models/mine.toml", 'logdir = "/logs"\nlisten = "127.0.0.1:0"\n[[job]]\n'
                   'name = "m"\nmodel = "model"\nserve = true').chmod(0o644)
        pid = self.launch_inside("graphtapd", "--config", "/models/mine.toml")
        self.inside(*health_check)
        self.send(WAIT, "cut-off")
        wait_until(lambda: json.loads(self.inside("graphtap", "status", "--logdir", "/logs",
                                                  "--format", "json").stdout)["jobs"][0]
                   .get("running_seconds"))
        os.kill(pid, signal.SIGTERM)
        wait_until(lambda: "signal again" in self.log())
        self.assertEqual(self.end(pid), 128 + signal.SIGTERM)

        # The socket that the killed daemon has left does not hide the next one's.
        self.variables["TZ"] = "Asia/Tokyo"
        (self.dir / "root/models/mine.toml").rename(self.dir / "root/models/next.toml")
        pid = self.launch_inside("graphtapd", "--config", "/models/next.toml")
        self.inside(*health_check)
        self.assertEqual(self.end(pid), 0)
        (self.dir / "root/models/next.toml").rename(self.dir / "root/models/mine.toml")
        pid = self.launch_inside("graphtapd", "--config", "/models/mine.toml")
        self.assertEqual(self.end(pid), 0)
        self.assertIn("cut-off",
                      self.inside("graphtap", "cat", "/logs", "--tag", "unclean_exit").stdout)

"""Every request that was answered has its record, whatever happens to the daemon."""

import itertools
import json
import shutil
import threading

import tritonclient.grpc
import tritonclient.http
from client_case import ClientCase, Triton, predict_x
from harness import job, wait_until
from prediction import floats_of
from service import ONE, line_model, read_reply

PROTOCOLS = ("rest", "grpc", "kserve-http", "kserve-grpc")


class MixedLoadTest(ClientCase):
    def caller(self, protocol):
        """Returns a function that sends x = 1 under an id, and returns y."""
        if protocol == "grpc":
            channel = self.channel()
            return lambda name: floats_of(self.rpc(predict_x(1), channel=channel,
                                                   metadata=[("x-request-id", name)]))[0]
        if protocol != "rest":
            triton = (Triton(tritonclient.http, self.port) if protocol == "kserve-http"
                      else Triton(tritonclient.grpc, self.grpc_port))
            return lambda name: triton.infer(request_id=name).as_numpy("y")[0]
        connection = self.connect()

        def post(name):
            connection.request("POST", "/v1/models/m:predict", json.dumps(ONE),
                               {"X-Request-Id": name})
            return read_reply(connection).body["predictions"][0]
        return post

    def start_load(self, life):
        def work(protocol):
            call = self.caller(protocol)
            for count in itertools.count():
                name = f"{protocol} {life} {count}"
                try:
                    self.answers[name] = call(name)
                except Exception as error:  # Each client has its own.
                    return self.errors.append(error)
        self.errors = []
        threads = [
            threading.Thread(target=work, args=[protocol], daemon=True) for protocol in PROTOCOLS
        ]
        for thread in threads:
            thread.start()
        return threads

    def await_answers(self, value):
        def has_all():
            self.assertEqual(self.errors, [])
            return {name.split()[0]
                    for name, y in list(self.answers.items()) if y == value} == set(PROTOCOLS)
        wait_until(has_all)

    def test_swaps_reloads_and_kills_lose_no_record(self):
        self.answers = {}
        versions = itertools.count(1)
        self.publish("m/0", line_model(0))
        for life, ending in enumerate(["kill", "kill", "terminate", "kill"]):
            # A busy machine must not let a reply go ahead of its record.
            self.serve(top=['write_timeout = "1m"', 'rotation.max_bytes = "64KiB"'])
            config = (self.dir / "c.toml").read_text()
            threads = self.start_load(life)
            for version in itertools.islice(versions, 4):
                self.publish(f"m/{version}", line_model(version))
                batching = f'max_batch_size = {1 + version % 2 * 3}\nbatch_wait = "0s"\n'
                self.write("c.toml",
                           config + batching + job(f"other{version}", "m", "serve = true"))
                self.admin("reload")
                shutil.rmtree(self.dir / f"m/{version - 1}")
                self.await_answers(version + 0.5)
            getattr(self.daemon, ending)()
            self.daemon.wait()
            for thread in threads:
                thread.join()
        records = self.requests()
        self.assertEqual(
            {name: (records[name]["value"]["protocol"], records[name]["value"]["version"] + 0.5)
             for name in self.answers},
            {name: (name.split()[0], y) for name, y in self.answers.items()})

"""Measures serving under wrk, beside nginx and TensorFlow. See docs/benchmarks.md."""

import argparse
import ast
import contextlib
import json
import os
import re
import shutil
import signal
import statistics
import struct
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
from harness import DAEMON, GRAPHTAP, free_port, job, wait_until  # noqa: E402

SCRIPT = """
wrk.method = "POST"
wrk.body = io.open("body.json"):read("*a")
function done(summary, latency)
  local e = summary.errors
  print(string.format("RESULT %d %f %f %d", summary.requests, summary.duration / 1e6,
                      latency:percentile(99) / 1e3,
                      e.connect + e.read + e.write + e.status + e.timeout))
end
"""
NGINX = """
daemon off; worker_processes %d; pid nginx.pid; error_log stderr;
events {}
http {
  access_log off; keepalive_requests 1000000000;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
  uwsgi_temp_path .; scgi_temp_path .;
  server {
    listen 127.0.0.1:%d reuseport;
    location / { default_type application/json; return 200 '{"outputs":1.21}'; }
  }
}
"""


def url(port):
    return f"http://127.0.0.1:{port}/v1/models/m:predict"


def post(port, scratch):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with contextlib.suppress(OSError):
        return json.load(opener.open(url(port), (scratch / "body.json").read_bytes()))


@contextlib.contextmanager
def running(command, port, scratch):
    """Gives the server's first reply."""
    process = subprocess.Popen(command, cwd=scratch, stderr=subprocess.DEVNULL)
    try:
        yield wait_until(lambda: post(port, scratch))
    finally:
        process.terminate()
        process.wait()


def start_wrk(port, scratch, seconds):
    return subprocess.Popen(
        ["wrk", "-t1", "-c64", f"-d{seconds}s", "--timeout=30s", "-s", "post.lua", url(port)],
        cwd=scratch, stdout=subprocess.PIPE, text=True)


def read_wrk(wrk):
    """Returns requests, seconds and the p99 in ms. No request may fail."""
    output = wrk.communicate()[0]
    requests, duration, p99, errors = map(float, re.search("RESULT (.*)", output)[1].split())
    if errors:
        sys.exit(output)
    return requests, duration, p99


def daemon(name, model, scratch, *lines):
    port = free_port()
    (scratch / f"{name}.toml").write_text(f'logdir = "{name}"\nlisten = "127.0.0.1:{port}"\n'
                                          + job("m", model, "serve = true", *lines))
    return [DAEMON, "--config", f"{name}.toml"], port


def compare(servers, scratch, args):
    """Takes the servers in turn, round after round. Returns each one's first reply and its runs."""
    (scratch / "post.lua").write_text(SCRIPT)
    runs = {name: [] for name in servers}
    with contextlib.ExitStack() as stack:
        replies = {
            name: stack.enter_context(running(*server, scratch))
            for name, server in servers.items()
        }
        for _ in range(args.rounds):
            for name, (_, port) in servers.items():
                runs[name].append(read_wrk(start_wrk(port, scratch, args.seconds)))
    rates = {
        name: [requests / seconds for requests, seconds, _ in each]
        for name, each in runs.items()
    }
    for name, each in runs.items():
        print(f"| {name} | {statistics.median(rates[name]):,.0f}/s"
              f" ({min(rates[name]):,.0f} to {max(rates[name]):,.0f})"
              f" | p99 {statistics.median(p99 for _, _, p99 in each):.2f} ms |")
    return replies, runs, rates


def ratio(ours, theirs):
    """Of runs that were next to each other, since a shared machine's speed drifts."""
    return statistics.median(mine / other for mine, other in zip(ours, theirs))


def measure_tiny(scratch, args):
    model, fetch = write_body(scratch, args.models / "tiny")
    servers = {}
    for workers in (1, 2):
        port = free_port()
        (scratch / f"nginx{workers}.conf").write_text(NGINX % (workers, port))
        servers[f"nginx, {workers} worker(s)"] = ([
            shutil.which("nginx") or "/usr/sbin/nginx", "-p", scratch, "-e", "stderr", "-c",
            f"nginx{workers}.conf"
        ], port)
    servers["recording"] = daemon("on", model, scratch, fetch)
    servers["not recording"] = daemon("off", model, scratch, fetch, "record_requests = false")
    _, runs, rates = compare(servers, scratch, args)
    nginx = max(list(rates.values())[:2], key=statistics.median)
    print(f"{ratio(rates['recording'], nginx):.2f} of nginx's rate; recording costs "
          f"{1 - ratio(rates['recording'], rates['not recording']):.1%}")
    listing = json.loads(
        subprocess.check_output([GRAPHTAP, "ls", scratch / "on", "--format", "json"]))
    recorded = sum(series["count"] for series in listing["runs"][0]["series"])
    if recorded < sum(requests for requests, _, _ in runs["recording"]):
        sys.exit(f"only {recorded} requests were recorded")


def read_floats(path):
    data = path.read_bytes()
    start = 10 + struct.unpack_from("<H", data, 8)[0]
    assert ast.literal_eval(data[10:start].decode())["descr"] == "<f4"
    return list(struct.unpack(f"<{(len(data) - start) // 4}f", data[start:]))


def measure_mlp(scratch, args):
    model, = write_body(scratch, args.models / "mlp")
    servers = {}
    script = Path(__file__).resolve().with_name("serve_peer.py")
    for style in ("usual", "tuned"):
        port = free_port()
        command = [args.python, script, style, model, str(port), str(os.cpu_count())]
        servers[f"TensorFlow, {style}"] = command, port
    servers["graphtapd"] = daemon("plain", model, scratch)
    servers["graphtapd, batching"] = daemon("batching", model, scratch, "max_batch_size = 16",
                                            'batch_wait = "0s"')
    replies, _, rates = compare(servers, scratch, args)
    for name, reply in replies.items():
        pairs = zip(reply["predictions"][0], read_floats(args.models / "mlp/y.npy"), strict=True)
        if any(abs(got - expected) > 1e-3 for got, expected in pairs):
            sys.exit(f"{name} gave a wrong answer")
    for peer in list(rates)[:2]:
        print(f"{peer}: graphtapd has {ratio(rates['graphtapd'], rates[peer]):.1f} times its rate, "
              f"and {ratio(rates['graphtapd, batching'], rates[peer]):.1f} with batching")


def write_body(scratch, model):
    """Returns the model's path and its job's lines."""
    if model.name == "tiny":
        (scratch / "body.json").write_text('{"inputs": 0.75}')
        return model / "graph.pb", 'fetch = "y"'
    values = read_floats(model / "x.npy")
    if model.name != "mlp":  # An image of 224 by 224 pixels.
        pixels = [[round(value, 3) for value in values[i:i + 3]] for i in range(0, len(values), 3)]
        values = [pixels[i:i + 224] for i in range(0, len(pixels), 224)]
    (scratch / "body.json").write_text(json.dumps({"instances": [values]}))
    return (model / "model",)


def measure_profiles(scratch, args):
    for name in ("tiny", "mlp", "mobilenet_v2"):
        model, *lines = write_body(scratch, args.models / name)
        servers = {f"{name}, profile = {on}": daemon(on, model, scratch, *lines, f"profile = {on}")
                   for on in ("true", "false")}
        print(f"profiles cost {1 - ratio(*compare(servers, scratch, args)[2].values()):.1%}")


def measure_shadow(scratch, args):
    """The shadow is asked for every request, while the requests alone fill the machine."""
    model, = write_body(scratch, args.models / "mlp")
    shadow = f'shadow = {{ model = "{model}", share = 1.0 }}'
    _, runs, _ = compare({"with a shadow": daemon("shadow", model, scratch, shadow),
                          "without": daemon("plain", model, scratch)}, scratch, args)
    print(f"p99 moves by {ratio(*([run[2] for run in each] for each in runs.values())) - 1:+.1%}")
    subprocess.run([GRAPHTAP, "cat", scratch / "shadow", "--kind", "comparison"], check=True)


def measure_swaps(scratch, args):
    """Each reload brings a new version of mlp, and every other one changes the job too."""
    write_body(scratch, args.models / "mlp")
    (scratch / "post.lua").write_text(SCRIPT)
    shutil.copytree(args.models / "mlp/model", scratch / "m/0")
    command, port = daemon("swaps", "m", scratch)
    config = (scratch / "swaps.toml").read_text()
    memory = []
    with running(command, port, scratch), contextlib.ExitStack() as stack:
        wrk = start_wrk(port, scratch, 600)
        stack.callback(wrk.kill)
        for version in range(1, 201):
            shutil.copytree(scratch / f"m/{version - 1}", scratch / "draft")
            (scratch / "draft").rename(scratch / f"m/{version}")
            (scratch / "swaps.toml").write_text(
                config + f"max_queued_requests = {256 + version // 2}")
            ask_daemon(scratch, "reload")
            shutil.rmtree(scratch / f"m/{version - 1}")
            status = json.loads(ask_daemon(scratch, "status", "--format", "json"))
            assert status["jobs"][0]["versions"] == [version], status
            resident = Path(f"/proc/{status['pid']}/status").read_text().split("VmRSS:")[1]
            memory.append(int(resident.split()[0]) / 1024)
        wrk.send_signal(signal.SIGINT)
        requests, seconds, p99 = read_wrk(wrk)
    print(f"{requests:,.0f} requests in {seconds:.0f} s, none failed, p99 {p99:.1f} ms; MiB by"
          " fifties:", *(f"{statistics.median(memory[n:n + 50]):.1f}" for n in range(0, 200, 50)))


def ask_daemon(scratch, *words):
    return subprocess.check_output([GRAPHTAP, *words, "--config", scratch / "swaps.toml"])


def main():
    measures = {"tiny": measure_tiny, "mlp": measure_mlp, "swaps": measure_swaps,
                "profiles": measure_profiles, "shadow": measure_shadow}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=measures)
    parser.add_argument("--models", required=True, type=lambda path: Path(path).resolve(),
                        help="the folder with tiny/ and mlp/")
    parser.add_argument("--python", default=sys.executable,
                        help="a Python with TensorFlow, for mlp")
    parser.add_argument("--rounds", type=int, default=21)
    parser.add_argument("--seconds", type=int, default=2)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        measures[args.what](Path(scratch), args)


if __name__ == "__main__":
    main()

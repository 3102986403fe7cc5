"""Measures graphtap beside TensorFlow and TensorBoard. See docs/benchmarks.md."""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
import records  # noqa: E402
from harness import DAEMON, GRAPHTAP, THERMOSTAT, counter_graph, job  # noqa: E402

RUNS = 5
CLOCK_GRAPH = """
    node { name: "now" op: "Timestamp" }
    node { name: "line" op: "StringFormat" input: "now" }
    node { name: "say" op: "PrintV2" input: "line" }
"""


def row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def timed(command, output=os.devnull, runs=RUNS):
    """Returns the median seconds from start to exit."""
    seconds = []
    for _ in range(runs):
        with open(output, "wb") as sink:
            start = time.perf_counter()
            subprocess.run(command, stdout=sink, stderr=subprocess.DEVNULL, check=True)
            seconds.append(time.perf_counter() - start)
        if output != os.devnull:  # Or the kernel would write it back during the next run.
            os.unlink(output)
    return statistics.median(seconds)


def status_kib(pid, key):
    return int(Path(f"/proc/{pid}/status").read_text().split(f"{key}:")[1].split()[0])


def peak_mib(command):
    # A child's ru_maxrss starts at its parent's, so the kernel's own mark is sampled instead.
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    peak = 0
    try:
        while True:
            peak = status_kib(process.pid, "VmHWM")
            time.sleep(0.001)
    except (IndexError, OSError):
        process.wait()
    return peak / 1024


def idle_cost(command, settle_seconds):
    """Returns the resident MiB and the percentage of a core, over ten seconds."""
    def cpu_seconds():
        tasks = Path(f"/proc/{process.pid}/task").glob("*/schedstat")
        return sum(int(task.read_text().split()[0]) for task in tasks) / 1e9

    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    time.sleep(settle_seconds)
    before = cpu_seconds()
    time.sleep(10)
    cost = status_kib(process.pid, "VmRSS") / 1024, (cpu_seconds() - before) * 10
    process.terminate()
    process.wait()
    return cost


def daemon(scratch, graph, *lines):
    shutil.rmtree(scratch / "logs", ignore_errors=True)
    (scratch / "m.pbtxt").write_text(graph)
    (scratch / "c.toml").write_text('logdir = "logs"\n' + job("a", "m.pbtxt", *lines))
    return [DAEMON, "--config", scratch / "c.toml"]


def prints_per_second(scratch):
    """Like the peer's, each print formats a word and the step."""
    steps = 10_000
    graph = counter_graph() + "".join(f"""
        node {{ name: "line{i}" op: "StringFormat" input: "count"
                attr {{ key: "template" value {{ s: "step %s" }} }} }}
        node {{ name: "say{i}" op: "PrintV2" input: "line{i}" }}""" for i in range(100))
    targets = json.dumps([f"say{i}" for i in range(100)])
    seconds = timed(daemon(scratch, graph, 'every = "0s"', f"steps = {steps}", 'init = "init"',
                           f"target = {targets}"))
    command = [GRAPHTAP, "ls", scratch / "logs", "--format=json"]
    listing = json.loads(subprocess.check_output(command))
    assert sum(series["count"] for series in listing["runs"][0]["series"]) == RUNS * steps * 100
    return steps * 100 / seconds


def latencies_ms(scratch):
    """From the graph's own timestamp to the line's arrival in this script."""
    command = daemon(scratch, CLOCK_GRAPH, 'every = "5ms"', "steps = 3100", 'target = "say"')
    (scratch / "logs").mkdir()
    follower = subprocess.Popen([GRAPHTAP, "tail", scratch / "logs", "-f", "--from-start",
                                 "--format=jsonl"], stdout=subprocess.PIPE,
                                stderr=subprocess.DEVNULL)
    with subprocess.Popen(command, stderr=subprocess.DEVNULL):
        arrivals = [(follower.stdout.readline(), time.time()) for _ in range(3100)]
    follower.terminate()
    follower.communicate()
    return [1000 * (at - float(json.loads(line)["text"])) for line, at in arrivals[100:]]


def measure_write(peer, scratch):
    theirs = json.loads(subprocess.check_output([*peer, "write"]))["records_per_s"]
    ours = json.loads(subprocess.check_output([GRAPHTAP.with_name("writer_bench"), scratch / "w"]))
    for work, rate, name, other in [
        ("Append, buffered", ours["append"], "events_writer", theirs),
        ("Scalar(), buffered", ours["scalar"], "summary_scalar_default_queue", theirs),
        ("Daemon's prints, written", prints_per_second(scratch), "print_file", theirs),
        ("Synced, 16 threads", ours["synced_16"], "synced_1", ours),
    ]:
        row(work, f"{rate:,.0f}/s", f"{name} {other[name]:,}/s", f"{rate / other[name]:.1f}x")
    cuts = statistics.quantiles(latencies_ms(scratch), n=100)
    row("Print to tail -f", f"median {cuts[49]:.2f} ms, p99 {cuts[98]:.2f} ms")


def measure_read(peer, scratch):
    for shape, count in [("scalars", 2_000_000), ("mixed", 200_000)]:
        small, large = scratch / shape, scratch / "large"
        subprocess.run([*peer, "make-logdir", small, "--shape", shape, "--records", str(count)],
                       check=True, stdout=subprocess.DEVNULL)
        # Each file ten times over.
        files = list(small.rglob("*tfevents*"))
        for file in files:
            copy = large / file.relative_to(small)
            copy.parent.mkdir(parents=True)
            copy.write_bytes(file.read_bytes() * 10)
        os.sync()
        theirs = json.loads(subprocess.check_output([*peer, "read", small,
                                                     "--python-records", "1000"]))
        row(shape, "plain cat", f"{timed(['cat', *files]):.3f} s")
        for work, name in [("verify", "rust_checksum_sampled"), ("export", "rust_checksum_all")]:
            ours = [[GRAPHTAP, work, path] for path in (small, large)]
            seconds = [timed(ours[0], scratch / "out"), timed(ours[1], scratch / "out", runs=1)]
            other = theirs[name]["seconds"]
            row(shape, work, f"{seconds[0]:.3f} s, {peak_mib(ours[0]):.0f} MiB",
                f"{name} {other:.2f} s", f"{other / seconds[0]:.1f}x",
                f"output discarded: {timed(ours[0]):.3f} s",
                f"ten times the size: {seconds[1]:.3f} s, {peak_mib(ours[1]):.0f} MiB")
        cat = [[GRAPHTAP, "cat", "--format=jsonl", path] for path in (small, large)]
        row(shape, "cat", *(f"{timed(one, runs=1):.2f} s, {peak_mib(one):.0f} MiB" for one in cat))
        shutil.rmtree(large)
    for run in range(2000):
        (scratch / f"many/{run}").mkdir(parents=True)
        (scratch / f"many/{run}/tfevents").write_bytes(records.scalar(1))
    row("tail -f on 2,000 idle runs",
        "%.1f MiB, %.2f%% of a core" % idle_cost([GRAPHTAP, "tail", "-f", scratch / "many"], 10))


def measure_start(scratch):
    """Times commands that have almost nothing to do, and weighs a daemon that has little."""
    room = daemon(scratch, THERMOSTAT.read_text(), 'every = "1s"', 'init = "init"',
                  'target = "step"')
    row("Daemon with one small job", "%.1f MiB, %.3f%% of a core" % idle_cost(room, 1))
    row("Shared libraries of graphtap",
        str(len(subprocess.check_output(["ldd", GRAPHTAP]).splitlines())))
    step = [GRAPHTAP, "run", THERMOSTAT, "--init", "init", "--target", "step"]
    for name, command in [("A program that does nothing", [shutil.which("true")]),
                          ("ls on a small log", [GRAPHTAP, "ls", scratch / "logs"]),
                          ("run, one small step", step)]:
        row(name, f"{1000 * timed(command, runs=201):.1f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["start", "write", "read"])
    parser.add_argument("--python", help="a Python with TensorFlow and TensorBoard")
    parser.add_argument("--measure", help="the script that times the peers")
    args = parser.parse_args()
    if args.what != "start" and not (args.python and args.measure):
        parser.error(f"{args.what} needs --python and --measure")
    with tempfile.TemporaryDirectory() as scratch:
        if args.what == "start":
            measure_start(Path(scratch))
        else:
            measure = measure_write if args.what == "write" else measure_read
            measure([args.python, args.measure], Path(scratch))


if __name__ == "__main__":
    main()

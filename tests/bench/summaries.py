"""Times queries with summaries and without them, on a log of distinct requests."""

import argparse
import json
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
from harness import DAEMON, GRAPHTAP, THERMOSTAT, job  # noqa: E402
from stores import Relay, Seaweed, environment  # noqa: E402

from dashboard import dashboard, get  # noqa: E402


def graphtap(*args):
    return subprocess.run([GRAPHTAP, *map(str, args)], check=True, capture_output=True).stdout


def first_chart(logs):
    """From the dashboard's launch until its API gives the chart of the whole log."""
    with dashboard(logs) as server:
        port = server.stdout.readline().decode().strip().rstrip("/").rpartition(":")[2]
        while get(port, "api/status")["loading"]:
            time.sleep(0.005)
        chart = get(port, "api/series?tag=score&width=400")
    return [[(point["step"], point.get("count")) for point in each["points"]]
            for each in chart["series"]]


def timed(work):
    """Returns the answer, the seconds, and the CPU seconds of the programs that it ran."""
    def cpu():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    start, start_cpu = time.monotonic(), cpu()
    answer = work()
    return answer, time.monotonic() - start, cpu() - start_cpu


def compare(name, work):
    os.environ["GRAPHTAP_SUMMARIES"] = "off"
    expected, scan, scan_cpu = timed(work)
    del os.environ["GRAPHTAP_SUMMARIES"]
    answers, times, cpu = zip(*(timed(work) for _ in range(5)))
    if not expected or any(answer != expected for answer in answers):
        sys.exit(f"{name}: the answer is empty, or differs with summaries")
    quick = statistics.median(times)
    print(f"| {name} | {quick:.3f} s | {scan:.2f} s | {scan / quick:.0f} |"
          f" {scan_cpu / statistics.median(cpu):.0f} |", flush=True)


def make_log(logs, gigabytes, ids):
    """Returns an id from two thirds of the way through the last run."""
    _, writing, _ = timed(lambda: subprocess.run(
        [GRAPHTAP.with_name("make_requests"), logs, str(int(gigabytes * 1e9)), ids], check=True))
    _, _, indexing = timed(lambda: graphtap("index", logs))
    records, summaries = (sum(path.stat().st_size for path in Path(logs).glob(f"*/{name}.*"))
                          for name in ("events", "summary"))
    last = json.loads(graphtap("tail", f"{logs}/model1", "-n", 1, "--format", "jsonl"))["step"]
    print(f"\n{ids} ids: {records / 1e9:.2f} GB, about {2 * last:,} requests, written in"
          f" {writing:.0f} s. Summaries: {summaries / records:.2%} of that, made in"
          f" {indexing:.1f} s of CPU.", flush=True)
    return records, json.loads(graphtap("cat", f"{logs}/model1", "--step", 2 * last // 3, "--kind",
                                        "request", "--format", "jsonl"))["request_id"]


def measure_disk(gigabytes, ids, with_prefix):
    _, wanted = make_log("logs", gigabytes, ids)
    print("| Work | With summaries | Full scan | Ratio | In CPU time |\n|---|---|---|---|---|")
    compare("One id", lambda: graphtap("cat", "logs", "--request", wanted))
    if with_prefix:
        compare("A prefix", lambda: graphtap("cat", "logs", "--request", wanted[:-2]))
    compare("`ls`", lambda: graphtap("ls", "logs"))
    compare("The first chart", lambda: first_chart("logs"))
    shutil.rmtree("logs")


def measure_store(gigabytes, ids, relay):
    records, wanted = make_log(ids, gigabytes, ids)
    Path("c.toml").write_text("\n".join([
        f'logdir = "{ids}"', 'shutdown_timeout = "10m"',
        f'[upload]\nurl = "s3://logs/{ids}"\nhost = "one"',
        job("room", THERMOSTAT, 'every = "0s"', "steps = 1", 'init = "init"', 'target = "step"')]))
    subprocess.run([DAEMON, "--config", "c.toml"], check=True, capture_output=True,
                   env=environment(relay.store_port, "."))
    for name, text in (("one id", wanted), ("a prefix", wanted[:-2]), ("an absent id", "f" * 36)):
        relay.requests.clear()
        answer, seconds, _ = timed(
            lambda: graphtap("cat", f"s3://logs/{ids}/one", "--request", text))
        if answer != graphtap("cat", ids, "--request", text):
            sys.exit("the store gives another answer")
        fetched = sum(size for _, _, _, size in relay.requests)
        print(f"In SeaweedFS, {name}: {fetched:,} bytes, {fetched / records:.2%} of the log, in"
              f" {len(relay.requests)} requests and {seconds:.2f} s", flush=True)
    shutil.rmtree(ids)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gb", type=float, default=20, help="the log on disk; 0 for none")
    parser.add_argument("--store-gb", type=float, default=0.25, help="the log in a store, or 0")
    parser.add_argument("--ids", nargs="+", choices=["own", "uuid"], default=["own", "uuid"])
    parser.add_argument("--prefix", action="store_true", help="also time a prefix: two more scans")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ["GRAPHTAP_CACHE"] = f"{scratch}/cache"
        for ids in args.ids if args.gb else []:
            measure_disk(args.gb, ids, args.prefix)
        if not args.store_gb:
            return
        os.mkdir("store")
        store = Seaweed("store")
        try:
            relay = Relay(store.port)
            settings = environment(relay.port, scratch)
            os.environ.clear()
            os.environ.update(settings)
            for ids in args.ids:
                measure_store(args.store_gb, ids, relay)
        finally:
            store.kill()


if __name__ == "__main__":
    main()

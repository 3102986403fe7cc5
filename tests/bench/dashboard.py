"""Measures the dashboard in Chromium, beside TensorBoard. See docs/benchmarks.md."""

import argparse
import contextlib
import json
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
import records  # noqa: E402
from browser import Browser  # noqa: E402
from harness import GRAPHTAP, free_port, wait_until  # noqa: E402

TAG, RUNS, STEPS = "metrics/tag_0", 8, 25_000

# Gives the time at which the frame that first shows the text has been drawn.
WATCH = """
    const [selector, text] = arguments;
    window.shown = new Promise(resolve => {
      const observer = new MutationObserver(look);
      function look() {
        const elements = [...document.querySelectorAll(selector)];
        if (!elements.some(element => element.textContent.includes(text))) return;
        observer.disconnect();
        requestAnimationFrame(() => setTimeout(() => resolve(Date.now() / 1000)));
      }
      observer.observe(document.body, {subtree: true, childList: true, characterData: true});
      look();
    });
"""


def get(port, path):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with contextlib.suppress(OSError):
        return json.load(opener.open(f"http://127.0.0.1:{port}/{path}"))


@contextlib.contextmanager
def running(*command):
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    try:
        yield process
    finally:
        process.terminate()
        process.communicate()


def dashboard(logs):
    return running(GRAPHTAP, "dashboard", logs, "--listen", "127.0.0.1:0")


def tensorboard(python, logs, port):
    return running(python, "-m", "tensorboard.main", "--logdir", logs, "--host", "127.0.0.1",
                   "--port", str(port), "--load_fast=true")


def await_last_step(port, run, tag, step):
    def has_it():
        time.sleep(0.02)
        points = get(port, f"data/plugin/scalars/scalars?run={run}&tag={tag}")
        return points and points[-1][1] == step
    wait_until(has_it)


def time_first_chart(page, logs):
    """Returns seconds, and the server's peak in MiB once every chart has been zoomed into too."""
    page.open("about:blank")
    start = time.time()
    with dashboard(logs) as server:
        url = server.stdout.readline().decode().strip()
        page.open(url)
        page.run(WATCH, ".card .note", f"{RUNS * STEPS:,} points")
        seconds = page.run("return window.shown") - start
        page.open(url + "#from=5000&to=9000")
        wait_until(lambda: sum(f"{RUNS * 4001:,} points" in text
                               for text in page.texts(".card .note")) >= 4)
        status = Path(f"/proc/{server.pid}/status").read_text()
        page.open("about:blank")
        return seconds, int(status.split("VmHWM:")[1].split()[0]) / 1024


def time_tensorboard(python, logs):
    port, start = free_port(), time.time()
    with tensorboard(python, logs, port):
        for run in range(RUNS):
            await_last_step(port, f"run_{run}", TAG, STEPS - 1)
        return time.time() - start


def measure_launch(page, scratch, args):
    pairs = [(time_first_chart(page, args.logs), time_tensorboard(args.python, args.logs))
             for _ in range(args.runs)]
    ours = statistics.median(seconds for (seconds, _), _ in pairs)
    theirs = statistics.median(seconds for _, seconds in pairs)
    print(f"first chart {ours:.2f} s, {max(mib for (_, mib), _ in pairs):.0f} MiB;"
          f" TensorBoard's API {theirs:.2f} s; ratio {theirs / ours:.1f}")


def measure_large(page, scratch, args):
    for file in args.logs.rglob("*tfevents*"):
        copy = scratch / file.relative_to(args.logs)
        copy.parent.mkdir(parents=True)
        copy.write_bytes(file.read_bytes() * 10)
    print("ten attempts at each run: %.2f s, %.0f MiB" % time_first_chart(page, scratch))


def measure_sweep(page, scratch, args):
    """Times each change until the charts in sight show all of its points."""
    events = b"".join(records.scalar(step, f"group{tag // 20}/tag{tag}")
                      for step in range(100) for tag in range(200))
    for run in range(500):
        (scratch / f"run{run}").mkdir()
        (scratch / f"run{run}/events.out.tfevents.1").write_bytes(events)

    def time_change(script, text):
        return 1000 * page.run("const start = Date.now() / 1000;" + script + WATCH
                               + "return window.shown.then(end => end - start)",
                               ".card:nth-child(4) .note", text)
    with dashboard(scratch) as server:
        start = time.time()
        page.open(server.stdout.readline().decode().strip())
        page.await_text("#link", "live")
        page.await_text(".card .note", "3,200 points, in the first 32 of 500")
        print(f"500 runs of 200 tags: all is shown after {time.time() - start:.1f} s")
        delays = {"ticking a run": [], "zooming 32 runs": []}
        for turn in range(10):
            time.sleep(0.5)
            delays["ticking a run"].append(
                time_change(f"document.querySelector('#runs [value=run{turn}]').click();",
                            f"of {499 - turn} runs"))
        for turn in range(10):
            time.sleep(0.5)
            delays["zooming 32 runs"].append(time_change(
                f"location.hash = 'from=0&to={turn + 50}';", f"{32 * (turn + 51):,} points"))
        page.open("about:blank")
    for name, each in delays.items():
        print(f"{name}: median {statistics.median(each):.0f} ms, worst {max(each):.0f} ms")


def measure_news(page, scratch, args):
    (scratch / "run").mkdir()
    with (scratch / "run/events.out.tfevents.1").open("wb", buffering=0) as file:
        file.write(records.scalars(range(20_000)) + records.text(0, "said", b"first"))
        step = 19_999
        with dashboard(scratch) as server:
            page.open(server.stdout.readline().decode().strip())
            page.await_text(".card", "20,000 points")
            delays = {"chart": [], "log": []}
            for step in range(20_000, 20_100):
                for part, selector, text, record in [
                        ("chart", ".card .note", f"{step + 1:,} points", records.scalar(step)),
                        ("log", ".row", f"line {step}",
                         records.text(step, "said", b"line %d" % step))]:
                    page.run(WATCH, selector, text)
                    time.sleep(0.1)
                    start = time.time()
                    file.write(record)
                    delays[part].append((page.run("return window.shown") - start) * 1e3)
            page.open("about:blank")
        for part, each in delays.items():
            print(f"a new record in the {part}: median {statistics.median(each):.0f} ms,"
                  f" p95 {sorted(each)[94]:.0f} ms, worst {max(each):.0f} ms")

        port, waits = free_port(), []
        with tensorboard(args.python, scratch, port):
            for turn in range(args.runs):
                await_last_step(port, "run", "x", step)
                time.sleep(5 * (turn + 0.5) / args.runs)  # Evenly over its period.
                step, start = step + 1, time.time()
                file.write(records.scalar(step))
                await_last_step(port, "run", "x", step)
                waits.append(time.time() - start)
        print(f"in TensorBoard's API: median {statistics.median(waits):.1f} s")


def main():
    measures = {"launch": measure_launch, "large": measure_large, "news": measure_news,
                "sweep": measure_sweep}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=measures)
    parser.add_argument("--logs", type=Path, help="the directory of 2 million scalars")
    parser.add_argument("--python", default=sys.executable, help="a Python with TensorBoard")
    parser.add_argument("--runs", type=int, default=5)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, contextlib.closing(Browser()) as page:
        time.sleep(3)  # Chromium is busy for a while after it starts.
        measures[args.what](page, Path(scratch), args)


if __name__ == "__main__":
    main()

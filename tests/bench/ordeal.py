"""Runs the daemon with everything on, does its worst to it, and checks what the docs promise.

    python3 tests/bench/ordeal.py --minutes 60 [--seed N] [--keep DIR]

Kills and stops come only in the first half, so that the second shows whether one process grows.
It needs `unshare`, for a small disk of its own, and scripts/install-test-programs.
"""

import argparse
import errno
import json
import os
import random
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
from harness import DAEMON, GRAPHTAP, constant, free_port, wait_until  # noqa: E402
from ordeal_protocols import PROTOCOLS, Server, rest  # noqa: E402
from service import floats, line_graph, node, placeholder, saved_model, signature  # noqa: E402
from stores import Seaweed, environment  # noqa: E402

MIB = 1 << 20
DISK_BYTES, DISK_FILES, CAP_BYTES = 40 * MIB, 4000, 20 * MIB
LOGS, BUCKET = "disk/logs", "s3://logs/ordeal/one"
ROWS, BATCH = 1000, 10
STEPS_BETWEEN_CHECKPOINTS = 20

CONFIG = """
logdir = "{logs}"
listen = "127.0.0.1:{port}"
grpc_listen = "127.0.0.1:{grpc_port}"
writable_directories = ["witness"]
upload = {{ url = "s3://logs/ordeal", host = "one", every = "1s" }}
rotation = {{ max_bytes = "256KiB", max_age = "10s" }}
retention = {{ archive_after = "60s", max_bytes = "{cap}B" }}

[[job]]
name = "watch"
model = "watch.pbtxt"
every = "{every}ms"
init = ["init"]
target = ["say", "check"]
fetch = ["summary", "log"]
taps = [{{ tensor = "phase", every = 10 }}, {{ tensor = "wave", as = "histogram", every = 50 }}]
check_numerics = "record"
black_box = true

[[job]]
name = "line"
model = "line"
serve = true
versions = 2
max_batch_size = 8
batch_wait = "{wait}ms"
record_requests = "all"
check_numerics = "record"
black_box = true
profile_every = "5s"
shadow = {{ model = "trial", share = 0.5 }}

[[job]]
name = "trial"
model = "trial"
serve = true
canary = {{ version = 2, share = 0.5 }}

[[job]]
name = "train"
model = "train.pbtxt"
every = "100ms"
init = ["init"]
target = ["train"]
fetch = ["seen_after", "loss"]
checkpoint_steps = {checkpoint_steps}
step_timeout = "{timeout}s"
infeed = {{ files = ["rows.csv"], batch_size = {batch}, epochs = "forever", feeds.row = "row" }}
"""


def number(name: str, value: float) -> str:
    return str(constant(name, "DT_FLOAT", f"float_val: {value}"))


def variable(name: str) -> str:
    return str(node(name, "VariableV2", dtype="type: DT_FLOAT", shape="shape {}")
               + node(f"{name}_init", "Assign", name, "zero"))


def watch_graph() -> str:
    """Prints the time to a file too. Of each 100 steps, one makes a NaN and one fails."""
    return "".join([
        number("zero", 0), number("one", 1), number("period", 100), number("bad", 50),
        number("half", 0.5), constant("tag", "DT_STRING", 'string_val: "wave"'), variable("tick"),
        node("init", "NoOp", "^tick_init"), node("next", "AssignAdd", "tick", "one"),
        node("phase", "FloorMod", "next", "period"), node("wave", "Sin", "phase"),
        node("summary", "ScalarSummary", "tag", "wave"), node("now", "Timestamp"),
        node("text", "AsString", "now", precision="i: 6"),
        node("say", "PrintV2", "text", output_stream='s: "file://witness/prints"'),
        node("shifted", "Sub", "phase", "half"), node("log", "Log", "shifted"),
        node("fine", "NotEqual", "phase", "bad"), node("check", "Assert", "fine", "phase", "^say")])


def train_graph() -> str:
    """Learns the rows' mean, and asserts that each batch starts where its variables left off."""
    return "".join([
        placeholder("row", dims=[-1]), number("zero", 0), number("rows", ROWS),
        number("batch", BATCH), number("rate", 0.01), constant("axis", "DT_INT32", ""),
        variable("seen"), variable("weight"), node("init", "NoOp", "^seen_init", "^weight_init"),
        node("due", "FloorMod", "seen", "rows"), node("first", "Min", "row", "axis"),
        node("same", "Equal", "due", "first"), node("in_order", "Assert", "same", "due", "first"),
        node("seen_after", "AssignAdd", "seen", "batch", "^in_order"),
        node("mean", "Mean", "row", "axis"), node("error", "Sub", "weight", "mean"),
        node("loss", "Square", "error"), node("change", "Mul", "error", "rate"),
        node("train", "AssignSub", "weight", "change")])


def publish_line(directory: str, version: int) -> None:
    os.mkdir("draft")
    Path("draft/saved_model.pbtxt").write_text(saved_model(
        line_graph(version), signature("serving_default", {"x": floats("x")}, {"y": floats("y")})))
    os.rename("draft", f"{directory}/{version}")


@dataclass
class Evidence:
    """What was seen from outside the daemon."""

    answered: dict[str, float] = field(default_factory=dict)  # When, by request id.
    kills: list[float] = field(default_factory=list)
    full_disks: list[tuple[float, float]] = field(default_factory=list)
    # From a disk's filling to an exit before it had room again. What was queued then is lost.
    lapses: list[tuple[float, float]] = field(default_factory=list)
    usage: list[tuple[float, int, int]] = field(default_factory=list)  # MiB, descriptors, threads.
    most_bytes: int = 0
    broken: list[str] = field(default_factory=list)

    def expect(self, holds: object, promise: str) -> None:
        if not holds:
            self.broken.append(promise)
            say(f"BROKEN: {promise}")


def is_during(moment: float, spans: list[tuple[float, float]]) -> bool:
    return any(start <= moment <= end for start, end in spans)


def say(line: str) -> None:
    print(time.strftime("%H:%M:%S"), line, flush=True)


def graphtap(*arguments: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run([GRAPHTAP, *arguments], capture_output=True, text=True, timeout=300)


@contextmanager
def until_full() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise


class Ordeal:
    def __init__(self, seed: int) -> None:
        self.random, self.seen = random.Random(seed), Evidence()
        self.server, self.version, self.stopped_at = Server(free_port(), free_port()), 0, 0.0
        self.canary_answers: dict[str, float] = {}
        self.is_up, self.is_over = threading.Event(), threading.Event()
        for directory in "witness", "store", "line", "trial":
            os.mkdir(directory)
        Path("watch.pbtxt").write_text(watch_graph())
        Path("train.pbtxt").write_text(train_graph())
        Path("rows.csv").write_text("row\n" + "".join(f"{row}\n" for row in range(ROWS)))
        self.store = Seaweed("store")
        settings = environment(self.store.port, os.getcwd())
        os.environ.clear()
        os.environ.update(settings)
        self.publish()
        for version in 1, 2:
            publish_line("trial", version)
        self.configure()
        self.follow()
        self.start()
        self.clients = [threading.Thread(target=self.call_often, args=[n, seed], daemon=True)
                        for n in range(len(PROTOCOLS))]
        for client in self.clients:
            client.start()

    def configure(self) -> None:
        pick = self.random.choice
        Path("c.toml").write_text(CONFIG.format(
            logs=LOGS, port=self.server.port, grpc_port=self.server.grpc_port, cap=CAP_BYTES,
            batch=BATCH, every=pick([40, 50]), wait=pick([10, 20]), timeout=pick([60, 90]),
            checkpoint_steps=STEPS_BETWEEN_CHECKPOINTS))

    def start(self) -> None:
        with open("daemon.log", "a") as log:
            self.daemon = subprocess.Popen([DAEMON, "--config", "c.toml"], stderr=log)
        wait_until(lambda: self.daemon.poll() is not None
                   or self.server.fetch("/readyz").status == 200)
        if self.daemon.poll() is not None:
            raise RuntimeError("the daemon did not start; see daemon.log")
        self.is_up.set()

    def follow(self) -> None:
        with open("followed.jsonl", "a") as out, open("follower.log", "a") as log:
            self.follower = subprocess.Popen(
                [GRAPHTAP, "tail", LOGS, "-f", "--from-start", "--cursor", "cursor",
                 "--format", "jsonl"], stdout=out, stderr=log)

    def call(self, name: str, xs: list[int], protocol: int = 0) -> None:
        """Version N answers x / 2 + N, and refuses a negative x."""
        was_up, start, oldest = self.is_up.is_set(), time.time(), self.version - 2
        reply = PROTOCOLS[protocol](self.server, "line", name, xs)
        if reply.status in (200, 400):
            self.seen.answered[name] = time.time()
        if reply.ys is not None:
            versions = {y - x / 2 for x, y in zip(xs, reply.ys, strict=True)}
            is_right = (min(xs) >= 0 and len(versions) == 1
                        and oldest <= versions.pop() <= self.version)
        elif reply.status == 400:
            is_right = min(xs) < 0
        else:
            is_right = not (was_up and self.is_up.is_set()) or self.stopped_at >= start
        self.seen.expect(is_right,
                         f"request {name} for {xs[:3]} got {reply.status} {reply.body[:200]!r}")

    def call_often(self, client: int, seed: int) -> None:
        dice, count = random.Random(f"{seed} {client}"), 0
        # On a common beat, so that there are batches.
        while not self.is_over.wait(0.25 - time.time() % 0.25):
            count += 1
            self.call(f"{client}-{count}", [dice.randrange(-2, 100)], protocol=client)

    def try_canary(self) -> None:
        for name in (f"trial-{number}" for number in range(20)):
            version, = rest(self.server, "trial", name, [0]).ys or [0]
            self.seen.expect(self.canary_answers.setdefault(name, version) == version,
                             f"{name} always gets the same version")
        self.seen.expect(set(self.canary_answers.values()) == {1, 2}, "both versions answer")

    def admin(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        return graphtap(*arguments, "--config", "c.toml")

    def order(self, *arguments: str) -> None:
        done = self.admin(*arguments)
        self.seen.expect(done.returncode == 0, f"{' '.join(arguments)} failed: {done.stderr}")

    def wait_for(self, condition: Callable[[], object], promise: str) -> None:
        deadline = time.monotonic() + 90  # The longest wait between uploads is a minute.
        while not (holds := condition()) and time.monotonic() < deadline:
            time.sleep(0.5)
        self.seen.expect(holds, promise)

    def linger(self) -> None:
        time.sleep(self.random.uniform(2, 8))

    def end_daemon(self, how: signal.Signals) -> int:
        self.is_up.clear()
        self.stopped_at = time.time()
        self.daemon.send_signal(how)
        return self.daemon.wait(60)

    def kill(self) -> None:
        self.end_daemon(signal.SIGKILL)
        self.seen.kills.append(time.time())
        self.start()

    def stop(self) -> None:
        self.seen.expect(self.end_daemon(signal.SIGTERM) == 0, "a stop exits with 0")
        self.start()

    def reload(self) -> None:
        self.configure()
        self.order("reload")

    def reload_a_mistake(self) -> None:
        good = Path("c.toml").read_text()
        Path("c.toml").write_text(good.replace("watch.pbtxt", "rows.csv"))
        self.seen.expect(self.admin("reload").returncode == 1, "a bad reload is refused")
        Path("c.toml").write_text(good)

    def publish(self) -> None:
        self.version += 1
        publish_line("line", self.version)
        shutil.rmtree(f"line/{self.version - 3}", ignore_errors=True)

    def swap_version(self) -> None:
        self.publish()
        self.wait_for(lambda: b"AVAILABLE" in self.server.fetch(
            f"/v1/models/line/versions/{self.version}").body, "a new version is served")

    def tap(self) -> None:
        self.order("tap", "line", "scaled", "--for", "5s")

    def restart_job(self) -> None:
        self.order("job", "restart", self.random.choice(["watch", "line", "train"]))

    def restart_follower(self) -> None:
        self.follower.terminate()
        self.seen.expect(self.follower.wait(60) == 0, "the follower stops with 0")
        self.linger()
        self.follow()

    @contextmanager
    def full_disk(self) -> Iterator[None]:
        """Another program takes all the room that there is, and all that comes free."""
        has_room, start = threading.Event(), time.time()
        takes_files = self.random.random() < 0.5
        ballast = Path("disk/ballast")
        ballast.mkdir()

        def hog() -> None:
            files = 0
            with open(ballast / "bytes", "wb", buffering=0) as file:
                while not has_room.wait(0.02):
                    with until_full():
                        while file.write(bytes(MIB)):
                            pass
                    with until_full():
                        while takes_files:
                            (ballast / str(files)).touch()
                            files += 1

        thread = threading.Thread(target=hog)
        thread.start()
        try:
            self.wait_for(lambda: "cannot write its" in self.admin("status", "--check").stderr,
                          "a full disk shows")
            self.linger()
            yield
            self.linger()
        finally:
            has_room.set()
            thread.join()
            shutil.rmtree(ballast)
        self.seen.full_disks.append((start, time.time() + 1.5))  # Writers try once a second.

    def fill_disk(self) -> None:
        with self.full_disk():
            self.random.choice([self.reload, self.swap_version, self.linger])()

    def fill_disk_and_queue(self) -> None:
        with self.full_disk():
            for count in range(45):
                # Archives of these are large too, so they bring the log to its cap.
                self.call(f"large-{time.time()}-{count}",
                          self.random.choices(range(1 << 22), k=20_000))

    def fill_disk_and_kill(self) -> None:
        start = time.time()
        with self.full_disk():
            self.kill()
        self.seen.lapses.append((start, self.seen.kills[-1]))

    def fill_disk_and_stop(self) -> None:
        start = time.time()
        with self.full_disk():
            self.seen.expect(self.end_daemon(signal.SIGTERM) == 1, "a stop with a loss fails")
            self.seen.lapses.append((start, time.time()))
            self.start()

    @contextmanager
    def outage(self) -> Iterator[None]:
        # Not a kill, after which SeaweedFS itself may lack what it had acknowledged.
        self.store.process.terminate()
        self.store.process.wait()
        self.wait_for(lambda: self.admin("status", "--check").returncode == 1, "an outage shows")
        yield
        self.linger()
        self.store.start()

    def lose_store(self) -> None:
        with self.outage():
            self.random.choice([self.reload, self.fill_disk])()

    def lose_store_and_kill(self) -> None:
        with self.outage():
            self.kill()

    def look(self) -> None:
        """Between two faults, all must be well."""
        self.wait_for(lambda: self.admin("status", "--check").returncode == 0, "it recovers")
        self.wait_for(lambda: b"graphtap_follower_ready 1" in self.server.fetch("/metrics").body,
                      "/metrics has read the log")
        for path in ("/", "/api/runs", "/api/series?tag=wave", "/api/events?failures=only",
                     "/api/drift"):
            self.seen.expect(self.server.fetch(path).status == 200, f"{path} answers")
        self.try_canary()
        listing = json.loads(graphtap("ls", LOGS, "--step", "-1", "--format", "json").stdout)
        used = sum(file["disk_bytes"] for run in listing["runs"] for file in run["files"])
        self.seen.expect(used <= CAP_BYTES, f"the cap holds, but the log has {used} bytes")
        self.seen.most_bytes = max(self.seen.most_bytes, used)
        process = Path(f"/proc/{self.daemon.pid}")
        status = dict(line.split(":", 1) for line in (process / "status").read_text().splitlines())
        self.seen.usage.append((int(status["RssAnon"].split()[0]) / 1024,
                                len(os.listdir(process / "fd")), int(status["Threads"])))

    def suffer(self, faults: list[Callable[[], None]], seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while True:
            for fault in self.random.sample(faults, len(faults)):
                if time.monotonic() > deadline:
                    return
                fault()
                self.linger()
                self.look()
                say("%s: %.1f MiB, %d descriptors, %d threads"
                    % (fault.__name__, *self.seen.usage[-1]))

    def run(self, seconds: float) -> None:
        survivable = [self.reload, self.reload_a_mistake, self.swap_version, self.tap,
                      self.restart_job, self.restart_follower, self.fill_disk,
                      self.fill_disk_and_queue, self.lose_store]
        fatal = [self.kill, self.kill, self.stop, self.fill_disk_and_kill,
                 self.fill_disk_and_stop, self.lose_store_and_kill]
        self.suffer(survivable + fatal, seconds / 2)
        self.seen.usage.clear()
        self.suffer(survivable, seconds / 2)
        self.is_over.set()
        for client in self.clients:
            client.join()
        self.seen.expect(self.end_daemon(signal.SIGTERM) == 0, "the last stop exits with 0")
        time.sleep(3)  # The follower polls.
        self.follower.terminate()
        self.follower.wait()

    def close(self) -> None:
        self.is_over.set()
        for process in self.daemon, self.follower, self.store.process:
            process.kill()


def read_rows(path: str) -> Iterator[dict[str, Any]]:
    with open(path) as lines:
        yield from map(json.loads, lines)


def places(rows: Iterable[dict[str, Any]]) -> Counter[int]:
    return Counter(hash((row["file"], row["offset"], row["tag"])) for row in rows)


def check_files(seen: Evidence) -> None:
    for path in LOGS, BUCKET:
        seen.expect(graphtap("verify", path).returncode == 0, f"{path} has no damage")
    local, stored = ({file["path"]: file["bytes"] for run in json.loads(
        graphtap("ls", path, "--step", "-1", "--format", "json").stdout)["runs"]
        for file in run["files"]} for path in (LOGS, BUCKET))
    seen.expect(local.items() <= stored.items(), "the store has every segment on the disk")
    indices = defaultdict(list)
    for path in sorted(stored):
        indices[path.split("/")[0]].append(int(path.split(".")[-2]))
    for run, found in indices.items():
        seen.expect(found == list(range(1, len(found) + 1)), f"the store has all of {run}")
    warnings = [line for line in open("follower.log") if "waiting" not in line]
    seen.expect(not warnings, f"the follower has no warning, but has {warnings[:1]}")
    followed, whole = places(read_rows("followed.jsonl")), places(read_rows("stored.jsonl"))
    seen.expect(not followed - whole, f"the follower repeated {(followed - whole).total()} values")
    seen.expect(not whole - followed, f"the follower missed {(whole - followed).total()} values")
    say(f"{len(stored):,} segments of {sum(stored.values()) / MIB:.0f} MiB in the store and "
        f"{len(local):,} on the disk, which held at most {seen.most_bytes / MIB:.1f} MiB; "
        f"{followed.total():,} values followed")


def check_records(seen: Evidence) -> None:
    recorded: dict[str, Counter[str]] = {"line": Counter(), "watch": Counter()}
    dropped: Counter[str] = Counter()
    tags: Counter[str] = Counter()
    sequences, progress = defaultdict(list), []
    for row in read_rows("stored.jsonl"):
        run = row["run"]
        tags[f"{run} {row['tag']}"] += 1
        tags[f"{run} kind {row['kind']}"] += 1
        dropped[run] += row.get("dropped", 0)
        if "sequence" in row:
            sequences[run].append(row["sequence"])
        if (run, row["kind"]) == ("line", "request"):
            recorded[run][row["request_id"]] += 1
        elif (run, row["kind"]) == ("watch", "print"):
            recorded[run][row["text"]] += 1
        elif row["tag"] == "seen_after":
            progress.append((row["wall_time"], row["value"]))

    printed = {text: float(text) for text in Path("witness/prints").read_text().split()}
    for kill in seen.kills:  # A step that a kill cut short was never acknowledged.
        del printed[max((text for text in printed if printed[text] < kill), key=float)]
    for run, promised in ("line", seen.answered), ("watch", printed):
        absent = [moment for name, moment in promised.items() if name not in recorded[run]]
        seen.expect(all(is_during(moment, seen.full_disks) for moment in absent),
                    f"{run} loses records only on a full disk")
        lost = sum(not is_during(moment, seen.lapses) for moment in absent)
        seen.expect(lost <= dropped[run], f"{run} lost {lost} records, and counted {dropped[run]}")
        seen.expect(max(recorded[run].values()) == 1, f"{run} has each record once")
        say(f"{run}: {len(promised):,} acknowledged; {lost} absent, with {dropped[run]} records "
            f"counted as dropped; {len(absent) - lost} queued at an exit on a full disk")
    for run, found in sequences.items():
        seen.expect(all(a < b for a, b in zip(found, found[1:])), f"{run}'s sequence only rises")
        seen.expect(found[-1] - len(found) <= dropped[run], f"{run}'s gaps are counted")
    for tag in ("watch wave", "watch phase/mean", "watch wave/histogram", "watch assert/check",
                "watch black_box", "watch numerics/log", "line assert/check", "line kind profile",
                "line kind comparison"):
        seen.expect(tags[tag], f"there is a record of {tag}")
    check_training(seen, progress, tags)


def check_training(seen: Evidence, progress: list[tuple[float, float]], tags: Counter[str]) -> None:
    seen.expect(not tags["train assert/in_order"], "each row counts once in the variables")
    repeated = 0
    for (before, old), (after, new) in zip(progress, progress[1:]):
        steps = round((old - new) / BATCH) + 1
        repeated += max(steps, 0)
        was_killed = any(before <= kill <= after for kill in seen.kills)
        # On a full disk, neither the last checkpoints nor the last records were written.
        seen.expect(steps == 0 or was_killed and 0 < steps <= STEPS_BETWEEN_CHECKPOINTS + 1
                    or any(start <= after and before <= end for start, end in seen.full_disks),
                    f"training went from row {old} to row {new} at {after}")
    seen.expect(progress[-1][0] > time.time() - 600, "training ran to the end")
    say(f"train: {progress[-1][1]:,.0f} rows; {repeated} steps ran again after "
        f"{len(seen.kills)} kills")


def check_growth(seen: Evidence) -> None:
    third = len(seen.usage) // 3
    if third < 9:
        return say("too short a run to judge growth")
    for column, (what, slack) in enumerate([("MiB", 8), ("descriptors", 4), ("threads", 4)]):
        early, late = (statistics.median(sample[column] for sample in part)
                       for part in (seen.usage[third:-third], seen.usage[-third:]))
        seen.expect(late <= early + slack, f"{what} stay flat")
        say(f"{what}: {early:.0f} in the middle third of the last process, {late:.0f} in the last")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--keep", metavar="DIR", help="work in this new directory, and leave it")
    parser.add_argument("--unshared", action="store_true", help=argparse.SUPPRESS)
    flags = parser.parse_args()
    if not flags.unshared:
        os.execvp("unshare", ["unshare", "--map-root-user", "--mount", sys.executable, "-B",
                              *sys.argv, "--unshared"])
    scratch = Path(flags.keep or tempfile.mkdtemp()).resolve()
    (scratch / "disk").mkdir(parents=True)
    os.chdir(scratch)
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={DISK_BYTES},nr_inodes={DISK_FILES}",
                    "disk", "disk"], check=True)
    say(f"seed {flags.seed}, in {scratch}")
    ordeal = Ordeal(flags.seed)
    try:
        ordeal.run(flags.minutes * 60)
        with open("stored.jsonl", "w") as out:
            subprocess.run([GRAPHTAP, "cat", BUCKET, "--format", "jsonl"], stdout=out, check=True)
        for check in check_files, check_records, check_growth:
            check(ordeal.seen)
    finally:
        ordeal.close()
        shutil.copytree(LOGS, "logs", ignore=shutil.ignore_patterns("*.sock"))
    if ordeal.seen.broken:
        sys.exit(f"{len(ordeal.seen.broken)} promises were broken; see {scratch}")
    subprocess.run(["umount", "--lazy", "disk"], check=True)
    if not flags.keep:
        shutil.rmtree(scratch)
    say("every promise was kept")


if __name__ == "__main__":
    main()

"""Measures how well a cap holds and how far a log archives. See docs/benchmarks.md."""

import subprocess
import tempfile
from pathlib import Path

from run import GRAPHTAP, THERMOSTAT, daemon, row


def mib(folder: Path) -> float:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()) / 2**20


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        subprocess.run([GRAPHTAP.with_name("soak"), scratch / "soak"], check=True)
        subprocess.run(daemon(scratch, THERMOSTAT.read_text(), 'every = "0s"', "steps = 200000",
                              'init = "init"', 'target = "step"', 'fetch = "temperature"'),
                       check=True, stderr=subprocess.DEVNULL)
        plain = mib(scratch / "logs")
        subprocess.run([GRAPHTAP, "archive", scratch / "logs"], check=True)
        archived = mib(scratch / "logs")
        row("200,000 steps of the demo's graph", f"{plain:.1f} MiB", f"archived {archived:.1f} MiB",
            f"{plain / archived:.1f} to 1")


if __name__ == "__main__":
    main()

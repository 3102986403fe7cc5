"""Runs clang-tidy on every source file of a build, except those that passed as they now stand.

usage: tidy.py BUILD [PATTERN], where the pattern picks some of the files by their paths.
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TIDY = "clang-tidy-19"
ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "graphtap-tidy"


def plain_command(entry: dict[str, str]) -> list[str]:
    """The compiler and its flags, less the files and what only makes GCC faster."""
    command = shlex.split(entry["command"])
    for flag in {"-include", "-o", "-c"}.intersection(command):
        place = command.index(flag)
        del command[place:place + 2]
    return [word for word in command if not word.startswith(("-Winvalid-pch", "--param="))]


def fingerprint(entry: dict[str, str], settings: bytes) -> str:
    """Covers the command, and the source with all that it includes, comments too."""
    command = [*plain_command(entry), entry["file"]]
    text = subprocess.run(
        [*command, "-E", "-fdirectives-only", "-w"],  # In this mode GCC 12 has false warnings.
        cwd=entry["directory"], check=True, capture_output=True,
    ).stdout
    # Without the checkout's own path, so that a result holds for every clone.
    content = (shlex.join(command).encode() + text).replace(bytes(ROOT), b"")
    return hashlib.sha256(settings + content).hexdigest()


def passes(entry: dict[str, str], settings: bytes) -> bool:
    stamp = CACHE / fingerprint(entry, settings)
    if stamp.exists():
        return True
    done = subprocess.run(
        # The flags are GCC's, and its std::stable_sort calls a function that it deprecates.
        [TIDY, "--quiet", f"--config-file={ROOT / '.clang-tidy'}", entry["file"], "--",
         *plain_command(entry)[1:], "-Wno-unknown-warning-option", "-Wno-deprecated-declarations",
         "-Wthread-safety"],
        cwd=entry["directory"], capture_output=True, text=True,
    )
    if done.returncode == 0:
        stamp.touch()
    else:
        print(done.stdout or done.stderr, flush=True)
    return done.returncode == 0


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    entries = json.loads((build / "compile_commands.json").read_text())
    pattern = re.compile("".join(sys.argv[2:]))
    generated = (".pb.cc", "cmake_pch.hxx.cxx")
    ours = [entry for entry in entries
            if pattern.search(entry["file"]) and not entry["file"].endswith(generated)]
    settings = subprocess.check_output([TIDY, "--version"])
    settings += (ROOT / ".clang-tidy").read_bytes()
    CACHE.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda entry: passes(entry, settings), ours))
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())

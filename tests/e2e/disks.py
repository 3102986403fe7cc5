"""A small real file system that a test can fill and freeze."""

import errno
import os
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path


def run(*command):
    return subprocess.run([*map(str, command)], capture_output=True).returncode == 0


def mount(image, directory):
    with image.open("wb") as file:
        file.truncate(24 << 20)
    return (run("mkfs.ext4", "-q", "-m", 0, "-b", 4096, image)
            and run("mount", "-o", "loop", image, directory))


def can_mount():
    with tempfile.TemporaryDirectory() as name:
        (Path(name) / "disk").mkdir()
        return (os.geteuid() == 0 and mount(Path(name) / "image", Path(name) / "disk")
                and run("umount", Path(name) / "disk"))


class Disk:
    """Mounted at `disk` in the case's directory, until the case ends."""

    def __init__(self, case):
        self.path = case.dir / "disk"
        self.path.mkdir()
        case.assertTrue(mount(case.dir / "image", self.path))
        case.addCleanup(run, "umount", self.path)

    @contextmanager
    def frozen(self):
        assert run("fsfreeze", "--freeze", self.path)
        try:
            yield
        finally:
            run("fsfreeze", "--unfreeze", self.path)

    @contextmanager
    def full(self):
        with (self.path / "ballast").open("wb", buffering=0) as ballast:
            # A first refusal can leave blocks that the file system had only set aside.
            for size in (1 << 20, 4096, 4096):
                try:
                    while True:
                        ballast.write(bytes(size))
                except OSError as error:
                    assert error.errno == errno.ENOSPC
                os.fsync(ballast.fileno())
        try:
            yield
        finally:
            (self.path / "ballast").unlink()

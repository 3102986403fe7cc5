"""The lint that holds the includes to the tables in docs/architecture.md."""

import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def lint(source, header):
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        (root / "docs").mkdir()
        shutil.copy(ROOT / "docs/architecture.md", root / "docs")
        (root / source).parent.mkdir(parents=True)
        (root / source).write_text(f'// A comment.\n#include "{header}"\n')
        return subprocess.run([sys.executable, ROOT / "scripts/layers.py", root],
                              capture_output=True, text=True)


class LayersTest(unittest.TestCase):
    def test_an_include_that_the_tables_allow_passes(self):
        for source, header in [("daemon/jobs/a.cc", "daemon/serving/b.h"),
                               ("daemon/a.cc", "daemon/protocols/rest/b.h"),
                               ("dashboard/a.cc", "base/status.h"),
                               ("present/a.cc", "runtime/tensor/b.h"),
                               ("cli/logs/a.cc", "graphtap/writer/b.h")]:
            with self.subTest(source=source, header=header):
                self.assertEqual(lint(source, header).returncode, 0)

    def test_any_other_include_fails_and_is_named(self):
        for source, header in [("cli/a.cc", "daemon/daemon.h"),
                               ("daemon/serving/a.cc", "daemon/jobs/job.h"),
                               ("daemon/jobs/a.cc", "daemon/daemon.h"),
                               ("daemon/unlisted/a.cc", "daemon/work/b.h"),
                               ("runtime/passes/a.cc", "runtime/workbench/b.h"),
                               ("http/a.h", "present/json.h"),
                               ("writer/a.cc", "graphtap/reader/value.h"),
                               ("dashboard/a.cc", "reader/events/matcher.h"),
                               ("present/a.cc", "runtime/kernels/cast.h"),
                               ("reader/include/graphtap/reader/a.h", "base/status.h")]:
            with self.subTest(source=source, header=header):
                done = lint(source, header)
                self.assertEqual(done.returncode, 1)
                self.assertIn(f"{source}:2: {header}: ", done.stdout)

    def test_a_folder_that_is_not_in_the_table_fails(self):
        self.assertIn("extra/ is not in the table", lint("extra/a.cc", "base/status.h").stdout)

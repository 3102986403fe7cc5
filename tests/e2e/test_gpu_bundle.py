"""The bundle for a GPU host, rehearsed on the test device from an unpacked copy."""

import os
import shutil
import unittest

from harness import ROOT, Case
from test_gpu import BUILD, HAS_PLUGIN, ON_TEST_DEVICE, WITH_NO_GPU


@unittest.skipUnless(HAS_PLUGIN, "SKIPPED: the CUDA plugin is not built")
class BundleTest(Case):
    def check(self, *args, status=0, env=ON_TEST_DEVICE):
        return self.call(*args, "--logs", "out", program=self.dir / "graphtap-gpu/check",
                         status=status, timeout=900, env=env).stdout

    def test_the_bundle_is_small_and_its_parts_run(self):
        self.call("b.tar.xz", BUILD, program=ROOT / "scripts/gpu-bundle", timeout=600)
        self.assertLess((self.dir / "b.tar.xz").stat().st_size, 40 << 20)
        self.call("xf", "b.tar.xz", program="tar")
        used = self.call("graphtap-gpu/bin/graphtap", "graphtap-gpu/libexec/graphtap-models",
                         program="ldd",
                         env={**os.environ, "LD_LIBRARY_PATH": "graphtap-gpu/lib"}).stdout
        self.assertEqual(
            {line.split(".")[0].strip() for line in used.splitlines() if "=> /" in line},
            {"libc", "libgcc_s", "libm", "libstdc++"})
        self.assertIn("NVIDIA driver", self.check(status=1, env=WITH_NO_GPU))

        self.assertRegex(self.check("smoke", "kernels"),
                         r"(?s)== smoke: 3 passed, 0 failed.* 0 differ from the CPU\n"
                         r"== kernels: \d\d+ passed, 0 failed.*\n2 passed, 0 failed\n$")
        self.assertIn("ok     TrialTest.LeavesNoTrace/test",
                      (self.dir / "out/kernels.log").read_text())

        late = self.check("kernels", "smoke", "--seconds", 0.01, status=1)
        self.assertRegex(late, r"(?s)FAILED devices --check.*: out of time.*== smoke: ")

        # A case that cannot pass anywhere is reported for both devices, and stops no other.
        cases = self.dir / "graphtap-gpu/conformance/graphs"
        if cases.exists():
            for group in cases.glob("*/"):
                if group.is_dir() and group.name != "asserts":
                    shutil.rmtree(group)
            self.write(cases / "broken/case/case.json", '{"model": "none.pb"}')
            self.assertRegex(self.check("conformance", status=1),
                             r"(?s)FAILED broken/case on the gpu.*FAILED broken/case on the cpu.*"
                             r"== conformance: [1-9]\d* passed, 2 failed")

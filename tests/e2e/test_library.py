"""The installed libraries, and the files that earlier versions wrote."""

import shutil
import wave

from harness import GRAPHTAP, ROOT, Case, json_lines


class LibraryTest(Case):
    def test_a_project_finds_the_installed_package(self):
        build = GRAPHTAP.parents[1]
        cache = (build / "CMakeCache.txt").read_text()
        sanitize = cache.split("GRAPHTAP_SANITIZE:STRING=")[1].split("\n")[0]
        self.call("--install", build, "--prefix", self.dir / "prefix", program="cmake")
        self.call("-S", ROOT / "examples", "-B", "build", "-G", "Ninja",
                  f"-DCMAKE_PREFIX_PATH={self.dir / 'prefix'}",
                  f"-DCMAKE_CXX_FLAGS={sanitize and '-fsanitize=' + sanitize}", program="cmake")
        self.call("--build", "build", program="cmake")
        self.call("logs", program=self.dir / "build/example_train")
        self.assertEqual(len(self.cat()), 62)
        self.assertIn("MatMul", self.call("ops", program=self.dir / "prefix/bin/graphtap").stdout)
        self.assertEqual(self.call(program=self.dir / "build/example_step").stdout,
                         "3\ncheck says assertion failed: [-3]\n")

        self.assertNotRegex(self.configure_for_logs(f"-DCMAKE_PREFIX_PATH={self.dir / 'prefix'}"),
                            "dnnl|hwy|curl")

    def test_a_project_that_fetches_the_reader_and_writer_looks_for_nothing_else(self):
        rules = self.configure_for_logs("-DGRAPHTAP_URL=unused",
                                        f"-DFETCHCONTENT_SOURCE_DIR_GRAPHTAP={ROOT}")
        self.assertIn("build _deps/graphtap-build/reader/libgraphtap_reader.a", rules)
        self.assertNotRegex(rules, "(?i)dnnl|hwy|curl|cudatoolkit|boost|gtest")

    def configure_for_logs(self, *flags):
        """Returns all that CMake found, and its rules."""
        self.call("-S", ROOT / "examples", "-B", "small", "-G", "Ninja",
                  "-DGRAPHTAP_LIBRARIES=reader;writer", *flags, program="cmake")
        return "".join((self.dir / "small" / name).read_text()
                       for name in ("CMakeCache.txt", "build.ninja"))

    def test_the_writer_example_writes_every_kind(self):
        self.call("logs", program=GRAPHTAP.with_name("example_train"))
        rows = {row["kind"]: row for row in self.cat("logs", "--step", 0)}
        self.assertEqual(rows["other"]["value"], {"optimizer": "sgd", "rate": 0.01, "warm": True})
        self.assertEqual(rows["graph"]["value"], {"bytes": 15})
        self.assertEqual(rows["scalar"]["value"], 1)
        self.assertEqual(rows["histogram"]["value"]["count"], 8000)
        self.assertEqual(rows["text"]["text"], "**all** is well")
        self.assertEqual(rows["tensor"]["value"]["shape"], [80, 100])
        self.call("export", "logs", "--files", "out")
        self.assertEqual((self.dir / "out/filter/0.png").read_bytes()[16:24], b"\0\0\0 " * 2)
        with wave.open(str(self.dir / "out/tone/0.wav")) as sound:
            self.assertEqual(sound.getparams()[:4], (1, 2, 8000, 8000))

    def test_golden_files_still_read_and_a_writer_goes_on_from_them(self):
        versions = list((ROOT / "tests/golden").glob("v*"))
        self.assertTrue(versions)
        for version in versions:
            shutil.copytree(version, self.dir / version.name)
            logs, expected = f"{version.name}/logs", json_lines(version / "expected.jsonl")
            self.assertEqual(self.cat(logs), expected)
            self.assertIn("no damage", self.call("verify", logs).stdout)
            self.call("run", ROOT / "conf/models/thermostat.pbtxt", "--init", "init",
                      "--target", "step", "--logdir", f"{logs}/room")
            self.call("unarchive", logs)
            resumed = self.call("tail", logs, "--cursor", f"{version.name}/cursor")
            self.assertEqual((len(resumed.stdout.splitlines()), resumed.stderr), (1, ""))
            added = self.cat(logs)[-1]
            for key in ("step", "sequence"):
                self.assertEqual(added[key], max(row.get(key, 0) for row in expected) + 1)

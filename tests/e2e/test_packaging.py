"""The units and the Debian packages. Each test has a root of its own, apart from the system's."""

import gzip
import os
import re

from harness import BUILD, DAEMON, GRAPHTAP, ROOT, Case, is_sanitized


class UnitTest(Case):
    def test_the_units_are_sound_and_tight_with_and_without_the_gpu_drop_in(self):
        for name in ("graphtapd.service", "graphtapd.socket"):
            text = (ROOT / "systemd" / name).read_text()
            self.write(name, re.sub(r"/usr/bin/(\w+)", f'"{GRAPHTAP.parent}/\\1"', text))
        for _ in range(2):
            verdict = self.call("verify", "--man=no", "./graphtapd.service", "./graphtapd.socket",
                                program="systemd-analyze")
            self.assertEqual(verdict.stdout + verdict.stderr, "")
            self.call("security", "--offline=true", "--threshold=25", "./graphtapd.service",
                      program="systemd-analyze")
            self.write("graphtapd.service.d/gpu.conf", (ROOT / "systemd/gpu.conf").read_text())

    def test_the_default_config_is_the_installed_one(self):
        self.assertIn("/etc/graphtap/graphtap.toml", self.call("--help", program=DAEMON).stdout)

    def test_bash_completes_commands_flags_and_choices(self):
        script = ('source "$1"; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); '
                  '_graphtap "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}"')
        for words, expected in [([GRAPHTAP, "sta"], "status"),
                                ([GRAPHTAP, "cat", "--req"], "--request"),
                                ([GRAPHTAP, "graph", "fr"], "freeze"),
                                ([GRAPHTAP, "run", "--fet"], "--fetch"),
                                ([GRAPHTAP, "job", "p"], "pause"),
                                ([DAEMON, "--gr"], "--grpc-listen"),
                                ([GRAPHTAP, "status", "--format", "j"], "json")]:
            done = self.call("-c", script, "-", ROOT / "packaging/completions/graphtap.bash",
                             *words, program="bash")
            self.assertEqual(done.stdout.split(), [expected])


if not is_sanitized():  # Nobody ships such a build.
    class PackageTest(Case):
        def dpkg(self, *args):
            # The root has no libraries, and the scripts keep to it by DPKG_ROOT. dpkg wants
            # root's PATH even so.
            self.call("--root", self.dir / "root", "--log", os.devnull, "--force-not-root",
                      "--force-depends", "--force-script-chrootless", "--force-confold", *args,
                      program="dpkg", env=os.environ | {"PATH": "/usr/sbin:/sbin:/usr/bin:/bin"})

        def test_the_packages_pass_lintian_and_an_upgrade_keeps_what_users_made(self):
            self.call("--config", BUILD / "CPackConfig.cmake", "-B", self.dir, program="cpack",
                      timeout=600)
            [package] = self.dir.glob("graphtap_*.deb")
            [dev] = self.dir.glob("libgraphtap-dev_*.deb")
            self.call("--fail-on", "error", package, dev, program="lintian", timeout=600)
            self.assertIn("graphtap/reader/log_reader.h",
                          self.call("-c", dev, program="dpkg-deb").stdout)

            self.assertIn("libcurl4",
                          self.call("-f", package, "Depends", program="dpkg-deb").stdout)

            root = self.dir / "root"
            self.write("root/var/lib/dpkg/status", "")
            self.dpkg("--install", package)
            for path in [
                    "usr/bin/graphtapd", "usr/lib/systemd/system/graphtapd.socket",
                    "usr/share/man/man8/graphtapd.8.gz",
                    "usr/share/man/man1/graphtap-graph-freeze.1.gz",
                    "usr/share/bash-completion/completions/graphtap",
                    "usr/share/zsh/vendor-completions/_graphtap"
            ]:
                self.assertTrue((root / path).is_file(), path)
            self.assertTrue(
                (root /
                 "etc/systemd/system/multi-user.target.wants/graphtapd.service").is_symlink())
            self.assertIn("MatMul", self.call("ops", program=root / "usr/bin/graphtap").stdout)
            self.assertIn("graphtap:x:", (root / "etc/group").read_text())
            self.assertIn(
                rb"\-\-check",
                gzip.decompress((root / "usr/share/man/man1/graphtap-status.1.gz").read_bytes()))

            kept = [
                self.write(f"root/{path}", "mine") for path in [
                    "etc/graphtap/graphtap.toml", "var/log/graphtap/a/log",
                    "var/lib/graphtap/checkpoints/a/checkpoint"
                ]
            ]
            self.call("--raw-extract", package, "next", program="dpkg-deb")
            control = self.dir / "next/DEBIAN/control"
            control.write_text(re.sub(r"Version: .*", "Version: 99", control.read_text()))
            self.write("next/etc/graphtap/graphtap.toml", "# Newer.", "ab")
            self.call("-Znone", "--build", "next", "next.deb", program="dpkg-deb")
            self.dpkg("--install", "next.deb")
            self.assertEqual([path.read_text() for path in kept], ["mine"] * 3)
            self.dpkg("--purge", "graphtap")
            self.assertEqual([path.exists() for path in kept], [False, True, True])

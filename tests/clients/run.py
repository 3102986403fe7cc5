"""Runs the tests that use other servers' own clients. It needs the Python in build/clients."""

import os
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "e2e"))
from run import run_tests_in  # noqa: E402

# The clients must reach the daemon on loopback, and not through the user's proxy.
for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
    del os.environ[name]
os.environ.setdefault("GRPC_VERBOSITY", "NONE")
os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"
run_tests_in(HERE)

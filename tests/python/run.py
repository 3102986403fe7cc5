"""Runs the tests of the Python package. Run it through scripts/with-python-package."""

import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "e2e"))
from run import run_tests_in  # noqa: E402

run_tests_in(HERE)

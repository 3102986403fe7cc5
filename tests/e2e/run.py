"""Runs the end-to-end tests, and ends with the tally that scripts/test adds up."""

import sys
import unittest
from pathlib import Path


def run_tests_in(directory):
    loader = unittest.TestLoader()
    loader.testNamePatterns = [f"*{word}*" for word in sys.argv[1:]] or None
    result = unittest.TextTestRunner(stream=sys.stdout).run(loader.discover(str(directory)))
    failed = len({getattr(test, "test_case", test) for test, _ in result.failures + result.errors})
    for test, reason in result.skipped:
        print(f"{test}: {reason}")
    print(f"{result.testsRun - len(result.skipped) - failed} passed, {failed} failed")
    sys.exit(0 if result.testsRun and result.wasSuccessful() else 1)


if __name__ == "__main__":
    run_tests_in(Path(__file__).parent)

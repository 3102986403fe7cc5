"""What the package's tests share."""

import contextlib
import sys
import warnings

import graphtap
from service import ServiceCase

FILE = "events.out.tfevents.1"


def rows(path="logs", **options):
    return graphtap.read(path, **options).to_arrow().to_pylist()


def column(name, path="logs", **options):
    return graphtap.read(path, columns=name, **options).to_arrow()[name].to_pylist()


class PackageCase(ServiceCase):
    def setUp(self):
        super().setUp()
        self.enterContext(contextlib.chdir(self.dir))
        self.enterContext(warnings.catch_warnings())
        warnings.simplefilter("error", graphtap.LogWarning)

    def script(self, source, **options):
        return self.call("-c", "import graphtap, os\n" + source, program=sys.executable, **options)

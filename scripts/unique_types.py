"""Fails if two files define a type of the same name, outside an anonymous namespace.

C++ forbids that, but no compiler or linker says so: the program just runs one type's constructor on
the other's memory.
"""

import re
import sys
from collections import defaultdict
from pathlib import Path

ANONYMOUS_NAMESPACE = re.compile(r"(?s)namespace \{.*?\}  // namespace\n")
NAMESPACE = re.compile(r"(?m)^namespace (graphtap[\w:]*)")
DEFINITION = re.compile(r"(?m)^(?:struct|class|enum class) (?:ABSL_\w+ )?(\w+)(?: [^;{]*)? \{")


def main() -> int:
    files: dict[str, set[str]] = defaultdict(set)
    for name in sys.argv[1:]:
        text = ANONYMOUS_NAMESPACE.sub("", Path(name).read_text())
        for namespace in NAMESPACE.findall(text)[:1]:
            for type_name in DEFINITION.findall(text):
                files[f"{namespace}::{type_name}"].add(name)
    clashes = {type_name: names for type_name, names in files.items() if len(names) > 1}
    for type_name, names in clashes.items():
        print(f"{type_name} is defined in {' and '.join(sorted(names))}")
    return 1 if clashes else 0


if __name__ == "__main__":
    sys.exit(main())

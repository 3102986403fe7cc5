"""Fails on an #include that the tables in docs/architecture.md do not allow.

usage: layers.py [ROOT]
"""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

# Other folders may include only the public headers of these.
PUBLIC_ONLY = ("reader", "writer")
SOURCE_SUFFIXES = (".cc", ".cu", ".h")
# These use the product and are no part of it, so they may include anything.
UNCHECKED = ("examples", "tests")


@dataclass
class Rules:
    # For each top folder, the folders that it may include directly.
    uses: dict[str, list[str]] = field(default_factory=dict)
    # For a folder that has layers inside it, their names, lowest first.
    layers: dict[str, list[str]] = field(default_factory=dict)

    def reachable(self, folder: str) -> set[str]:
        """The folder itself, what it may include, and what those may include in turn."""
        found = {folder}
        for used in self.uses.get(folder, []):
            found |= self.reachable(used)
        return found


def read_rules(page: str) -> Rules:
    """Reads rows such as "| `http/` | Its job | `base/` |" and "| `daemon/work/` | Its job |"."""
    rules = Rules()
    for top, inner, cells in re.findall(r"(?m)^\| `(\w+)/(\w*)/?` \|(.*)\|$", page):
        if inner:
            rules.layers.setdefault(top, []).append(inner)
        else:
            rules.uses[top] = re.findall(r"`([\w/]+)/`", cells.split("|")[-1])
    return rules


def layer_of(path: str, layers: list[str]) -> int | None:
    """The files directly in a folder are above all of its layers. None if the layer is unlisted."""
    parts = path.split("/")
    if len(parts) == 2:
        return len(layers)
    return layers.index(parts[1]) if parts[1] in layers else None


def find_objection(source: str, header: str, rules: Rules) -> str | None:
    """Both paths start at the root, except that a public header's is "graphtap/FOLDER/NAME"."""
    own = source.split("/")[0]
    is_public = header.startswith("graphtap/")
    header = header.removeprefix("graphtap/")
    other = header.split("/")[0]
    if other not in rules.uses:
        return None  # It is a library's header, or a generated one.
    if source.startswith(f"{own}/include/") and not is_public:
        return "a public header cannot include a private one"
    if other != own:
        allowed = rules.reachable(own)
        # A folder that may use one layer of another may also use that one's public headers.
        prefix = f"{other}/" if is_public else header
        if not any(prefix.startswith(f"{name}/") or name.startswith(prefix) for name in allowed):
            return f"{own}/ may not include that part of {other}/"
        if other in PUBLIC_ONLY and not is_public:
            return f"only the public headers of {other}/ may be included"
    elif own in rules.layers and not is_public:
        source_layer = layer_of(source, rules.layers[own])
        header_layer = layer_of(header, rules.layers[own])
        if source_layer is None or header_layer is None:
            return f"the table of {own}/ lacks one of the two folders"
        if header_layer > source_layer:
            return f"that is in a higher layer of {own}/"
    return None


def find_faults(root: Path) -> Iterator[str]:
    rules = read_rules((root / "docs/architecture.md").read_text())
    for folder in sorted(path for path in root.iterdir() if path.is_dir()):
        if folder.name in UNCHECKED or folder.name.startswith((".", "build")):
            continue
        for path in sorted(path for path in folder.rglob("*") if path.suffix in SOURCE_SUFFIXES):
            source = path.relative_to(root).as_posix()
            if folder.name not in rules.uses:
                yield f"{source}: {folder.name}/ is not in the table"
                continue
            for number, line in enumerate(path.read_text().splitlines(), start=1):
                include = re.match(r'\s*#\s*include\s*["<]([^">]+)', line)
                objection = include and find_objection(source, include[1], rules)
                if include and objection:
                    yield f"{source}:{number}: {include[1]}: {objection}"


def main() -> int:
    root = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parent.parent
    faults = list(find_faults(root))
    for fault in faults:
        print(fault)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())

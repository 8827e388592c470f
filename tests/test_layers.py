import ast
from pathlib import Path

import parttrack_cli

PACKAGE = Path(parttrack_cli.__file__).parent
LAYERS = ["commands", "api", "live", "paper", "report", "evaluation", "datasets", "media", "trackers"]


def depth(name):
    return LAYERS.index(name) if name in LAYERS else len(LAYERS)


def imports(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}".split(".") for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)


def test_imports_point_down():
    edges = [
        (path.relative_to(PACKAGE), name[1])
        for path in PACKAGE.rglob("*.py")
        if not (path.parent == PACKAGE and path.name.startswith("__"))
        for name in imports(path)
        if name[0] == "parttrack_cli" and len(name) > 1
    ]
    assert len(edges) > 300
    assert [(path, target) for path, target in edges if depth(target) < depth(path.parts[0])] == []
    assert [path for path, target in edges if path.parts[0] == "live" and target in ("paper", "report")] == []

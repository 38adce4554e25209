"""The import rule between the folders, the layers inside `lab/`, and no circles anywhere."""

import ast
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
MAY_IMPORT = {
    "common": set(),
    "scenarios": set(),
    "recordings": {"common"},
    "chemistry": {"common"},
    "devices": {"common", "recordings"},
    "control": {"common", "recordings", "devices"},
    "twin": {"common", "recordings", "chemistry", "devices"},
    "design": {"common", "recordings", "chemistry"},
    "lab": {"common", "recordings", "chemistry", "devices", "control", "twin", "design", "scenarios"},
}
STUDIES = {"calibration", "designing", "emulation", "planning", "seeding", "suggest", "sweeps", "validation"}
LAB_LAYERS = [{"scenario"}, {"tables"}, {"rig"}, {"runs"}, STUDIES, {"pages"}, {"cli"}]
"""Each imports only from its own and earlier layers."""
SOURCE = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for folder in MAY_IMPORT
    for path in (ROOT / folder).rglob("*.py")
}


@cache
def imports(module):
    """Our own modules that this one imports anywhere, inside functions too."""
    names = set()
    for node in ast.walk(ast.parse(SOURCE[module].read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{module} has a relative import"
            names |= {f"{node.module}.{alias.name}" for alias in node.names}
        elif isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
    ours = (name.removeprefix("aromatwin.") for name in names if name.startswith("aromatwin."))
    return {name if name in SOURCE else name.rpartition(".")[0] for name in ours}


def package_of(module):
    return ".".join(SOURCE[module].relative_to(ROOT).parent.parts)


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_a_folder_imports_only_what_it_may(folder):
    allowed = MAY_IMPORT[folder] | {folder}
    inside = [module for module in SOURCE if module.split(".")[0] == folder]
    assert [
        (one, other) for one in inside for other in imports(one) if other.split(".")[0] not in allowed
    ] == []


def test_lab_is_layered():
    layer = {f"lab.{name}": number for number, names in enumerate(LAB_LAYERS) for name in names}
    layer["lab"] = len(LAB_LAYERS)  # the Python API, which like the command line is only for users
    upward = [
        (one, other)
        for one in SOURCE
        if one.startswith("lab.")
        for other in imports(one)
        if other.split(".")[0] == "lab" and layer[package_of(other)] > layer[package_of(one)]
    ]
    assert upward == []


def test_no_modules_import_each_other():
    TopologicalSorter({module: imports(module) - {module} for module in SOURCE}).prepare()


def test_no_packages_import_each_other():
    """A package and one inside it are one whole, and are left to the test of the modules."""
    needs = {package_of(module): set() for module in SOURCE}
    for module in SOURCE:
        for other in map(package_of, imports(module)):
            own = package_of(module)
            if not (f"{own}.".startswith(f"{other}.") or f"{other}.".startswith(f"{own}.")):
                needs[own].add(other)
    TopologicalSorter(needs).prepare()

"""Expand a xacro template. Only `import` does this, so a scenario never evaluates one."""

import ast
import io
import re
from collections.abc import Callable, Mapping
from contextlib import redirect_stderr, redirect_stdout, suppress
from functools import cache
from pathlib import Path
from typing import Any
from unittest.mock import patch
from xml.dom import minidom
from xml.etree.ElementTree import Element, indent, tostring

from twinlift import files
from twinlift.errors import InputError, optional
from twinlift.readers.model.markup import parse_xml, read_xml, text_of
from twinlift.readers.model.paths import around, included_model, located

_NAMESPACE = "http://www.ros.org/wiki/xacro"
_HIDDEN = re.compile(r"_|(gi|ag|cr)_(frame|code|yieldfrom|await)$")
"""The attributes that lead to Python's classes, frames and code."""
_PLAIN = (abs, bool, dict, float, int, len, list, map, max, min, round, str, sum)
_WORKSPACE = 4
"""How many folders above the template are searched for a package."""


def is_template(root: Element, path: Path) -> bool:
    return path.suffix.lower() == ".xacro" or any(e.tag.startswith("xacro:") for e in root.iter())


def expand(path: Path, arguments: Mapping[str, str], folder: Path) -> tuple[str, str, list[Path]]:
    """The model's suffix and text, and the files that were read. Its paths lead from `folder`."""
    xacro, packages = optional("xacro", "cad"), optional("xacrodoc.packages", "cad")
    substitution = optional("xacro.substitution_args", "cad")
    path = path.absolute()

    @cache
    def find(package: str) -> str:
        return str(_package_near(path, package) or packages.get_path(package))

    with (
        patch.object(xacro, "safe_eval", _checked(xacro.safe_eval)),
        patch.dict(xacro._global_symbols["python"], vars=None, type=None),
        patch.object(xacro, "parse", _parse),
        patch.object(substitution, "eval", _checked(_plain_eval), create=True),
        patch.object(substitution, "_eval_find", find),
        redirect_stderr(io.StringIO()),
        redirect_stdout(io.StringIO()),
    ):
        try:
            document = xacro.process_file(str(path), mappings=dict(arguments))
        except Exception as error:  # an expression can raise anything
            cause = " ".join(str(error).split())[:400]
            if "substitution argument" in cause:
                cause += ". Give it with --arg NAME=VALUE"
            elif "Package not found" in cause:
                cause += ". Put it beside the model's own package"
            raise InputError(f"xacro cannot expand it: {cause}", file=path) from None

    def relative(written: str) -> str:
        folders = around(path.parent)
        if written.startswith("package://"):
            with suppress(packages.PackageNotFoundError):
                folders.insert(0, Path(find(written.split("/")[2])))
        file = located(written, folders)
        return files.relative(file, folder) if file else written

    root = parse_xml(document.documentElement.toxml(), path)
    for mesh in root.iter("mesh"):
        for name in mesh.attrib.keys() & {"filename", "file"}:
            mesh.set(name, relative(mesh.attrib[name]))
        for uri in mesh.findall("uri"):
            uri.text = relative(text_of(uri, "."))
    for include in root.iter("include"):
        if written := include.get("file"):
            include.set("file", relative(written))
        for uri in include.findall("uri"):
            if found := included_model(text_of(uri, "."), around(path.parent)):
                uri.text = files.relative(found[-1], folder)
    indent(root)
    suffix = {"sdf": ".sdf", "mujoco": ".xml"}.get(root.tag, ".urdf")
    return suffix, tostring(root, "unicode") + "\n", [path, *map(Path, xacro.all_includes)]


def _parse(_: None, filename: str) -> minidom.Document:
    """Replace xacro's parser, which takes only strict XML in the system's encoding."""
    root = read_xml(Path(filename))
    names = [name for element in root.iter() for name in (element.tag, *element.attrib)]
    for prefix in {name.partition(":")[0] for name in names if ":" in name} - {"xml", "xmlns"}:
        root.attrib.setdefault(f"xmlns:{prefix}", _NAMESPACE if prefix == "xacro" else prefix)
    return minidom.parseString(tostring(root, "unicode"))


def _checked(evaluate: Callable[..., Any]) -> Callable[..., Any]:
    """Allow only arithmetic and data in an expression, with no access to the rest of Python.

    xacro's own check does not look inside a lambda or a comprehension, and there its `$(eval)`
    has all the built-in functions.
    """

    def guarded(expression: str, *scopes: Any) -> Any:
        for node in ast.walk(ast.parse(expression.strip(), mode="eval")):
            if isinstance(node, ast.Attribute) and _HIDDEN.match(node.attr):
                raise ValueError(f"'{node.attr}' is not allowed in an expression")
            if isinstance(node, ast.Name) and node.id.startswith("__"):
                raise ValueError(f"'{node.id}' is not allowed in an expression")
        return evaluate(expression, *scopes)

    return guarded


def _plain_eval(code: str, _: Any, names: Any) -> Any:
    return eval(code, {"__builtins__": {each.__name__: each for each in _PLAIN}}, names)


def _package_near(template: Path, package: str) -> Path | None:
    """The package that holds the template, or one beside it, whatever its folder is called."""
    for parent in template.parents[:_WORKSPACE]:
        for manifest in (parent / "package.xml", *sorted(parent.glob("*/package.xml"))):
            if manifest.is_file() and text_of(read_xml(manifest), "name") == package:
                return manifest.parent
        for folder in (parent, parent / package):
            if folder.name == package and folder.is_dir():
                return folder
    return None

"""The names in the package's `__all__`, with their members and signatures, from its sources and its stub."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path

IGNORED = {"__slots__", "__del__", "__repr__", "__reduce__"}


def items(package: Path) -> Iterator[str]:
    exported = lookup(package, "__init__", "__all__")
    assert exported and isinstance(exported[1], ast.Assign), "the package has no __all__"
    for name in ast.literal_eval(exported[1].value):
        found = lookup(package, "__init__", name)
        assert found, f"{name} is in __all__, but is not defined"
        yield from describe(package, *found, f"glshare.{name}")


def name_of(node: ast.stmt) -> str:
    match node:
        case ast.ClassDef(name=name) | ast.FunctionDef(name=name):
            return name
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return name
    return ""


def is_public(name: str) -> bool:
    return bool(name) and (not name.startswith("_") or name.endswith("__")) and name not in IGNORED


def lookup(package: Path, module: str, name: str) -> tuple[str, ast.stmt] | None:
    """The module and the statement that define a name, unless it is from outside the package."""
    for node in ast.parse(next(package.glob(f"{module}.py*")).read_text()).body:
        if name_of(node) == name:
            return module, node
        if isinstance(node, ast.ImportFrom) and node.level and node.module:
            for alias in node.names:
                if (alias.asname or alias.name) == name:
                    return lookup(package, node.module, alias.name)
    return None


def members(package: Path, module: str, node: ast.ClassDef) -> tuple[list[str], list[tuple[str, ast.stmt]]]:
    """A class's public bases and its members, with those that it has from private bases."""
    bases, own = [], [(module, member) for member in node.body]
    for base in map(ast.unparse, node.bases):
        match lookup(package, module, base.split("[")[0]) if base.startswith("_") else None:
            case home, ast.ClassDef() as private:
                more, inherited = members(package, home, private)
                overridden = {name_of(member) for _, member in own}
                bases += more
                own += [each for each in inherited if name_of(each[1]) not in overridden]
            case _:
                bases.append(base)
    return bases, own


def describe(package: Path, module: str, node: ast.stmt, path: str) -> Iterator[str]:
    if isinstance(node, ast.ClassDef):
        bases, body = members(package, module, node)
        yield f"{path}: class({', '.join(bases)})"
        for home, member in body:
            if is_public(name_of(member)):
                yield from describe(package, home, member, f"{path}.{name_of(member)}")
            for part in ast.walk(member):
                match part:
                    case ast.Attribute(ast.Name("self"), name, ast.Store()) if is_public(name):
                        yield f"{path}.{name}: attribute"
    elif isinstance(node, ast.FunctionDef):
        # Only the package can call a constructor that takes a private type.
        if node.name == "__init__" and re.search(r": '?_", ast.unparse(node.args)):
            return
        decorators = "".join(f"@{ast.unparse(each)} " for each in node.decorator_list)
        result = f" -> {ast.unparse(node.returns)}" if node.returns else ""
        yield f"{path}: {decorators}def({ast.unparse(node.args)}){result}"
        # An alias, such as a Literal of the accepted words, is a part of the signature.
        for each in [*ast.walk(node.args), *(ast.walk(node.returns) if node.returns else ())]:
            match lookup(package, module, each.id) if isinstance(each, ast.Name) else None:
                case _, ast.Assign() | ast.AnnAssign() as alias:
                    yield f"in signatures: {ast.unparse(alias)}"
    else:
        yield f"{path}: {ast.unparse(node).removeprefix(name_of(node)).lstrip(': ')}"

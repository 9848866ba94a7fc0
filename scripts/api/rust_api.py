"""The crate's public items, from rustdoc's JSON, which has no private or hidden ones.

What changes with the compiler is left out: blanket impls, unstable traits, the conditions of auto traits, and the
modules that other crates' types are defined in.
"""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

AUTO_TRAITS = {"Send", "Sync", "Unpin"}
UNSTABLE_TRAITS = {"StructuralPartialEq", "TrivialClone"}
STANDARD = {"core", "alloc", "std"}


def items(file: Path) -> Iterator[str]:
    document = json.loads(file.read_text())
    crate = Crate(document)
    try:
        yield from crate.item(crate.index[str(document["root"])], "")
    except (KeyError, TypeError) as error:
        error.add_note(f"This reads format 57 of rustdoc's JSON, and {file} has format {document['format_version']}.")
        raise


def variant(value: Any) -> tuple[str, Any]:
    """The name and the contents of a serialised enum."""
    return (value, None) if isinstance(value, str) else next(iter(value.items()))


def listed(before: str, parts: Iterable[str], after: str = "", between: str = ", ") -> str:
    text = between.join(part for part in parts if part)
    return before + text + after if text else ""


class Crate:
    def __init__(self, document: Any) -> None:
        self.index, self.paths = document["index"], document["paths"]

    def name(self, path: Any) -> str:
        known = self.paths.get(str(path["id"]))
        parts: list[str] = known["path"] if known else path["path"].split("::")[-1:]
        return f"{parts[0]}::{parts[-1]}" if known and known["crate_id"] and parts[0] not in STANDARD else parts[-1]

    def path(self, path: Any) -> str:
        return self.name(path) + self.arguments(path.get("args"))

    def arguments(self, arguments: Any) -> str:
        match variant(arguments or "none"):
            case "angle_bracketed", inner:
                constraints = [f"{each['name']} {self.show(each['binding'])}" for each in inner["constraints"]]
                return listed("<", [*map(self.show, inner["args"]), *constraints], ">")
            case "parenthesized", inner:
                return self.signature(inner["inputs"], inner["output"])
        return ""

    def signature(self, inputs: Iterable[Any], output: Any) -> str:
        return f"({', '.join(map(self.show, inputs))})" + (f" -> {self.show(output)}" if output else "")

    def bounds(self, bounds: Any, before: str = ": ") -> str:
        return listed(before, map(self.show, bounds), between=" + ")

    def show(self, value: Any) -> str:
        """A type, a generic argument or a bound."""
        match variant(value):
            case "generic" | "primitive" | "lifetime" | "outlives", str(name):
                return name
            case "type", inner:
                return self.show(inner)
            case "const" | "constant", inner:
                return str(inner["expr"])
            case "equality", inner:
                return f"= {self.show(inner)}"
            case "constraint", inner:
                return self.bounds(inner)
            case "resolved_path", inner:
                return self.path(inner)
            case "tuple", inner:
                return f"({', '.join(map(self.show, inner))}{',' * (len(inner) == 1)})"
            case "slice", inner:
                return f"[{self.show(inner)}]"
            case "array", inner:
                return f"[{self.show(inner['type'])}; {inner['len']}]"
            case "borrowed_ref", inner:
                lifetime = listed("", [inner["lifetime"]], " ")
                return f"&{lifetime}{'mut ' * inner['is_mutable']}{self.show(inner['type'])}"
            case "raw_pointer", inner:
                return f"*{'mut' if inner['is_mutable'] else 'const'} {self.show(inner['type'])}"
            case "impl_trait", inner:
                return self.bounds(inner, "impl ")
            case "dyn_trait", inner:
                traits = [self.path(each["trait"]) for each in inner["traits"]]
                return listed("dyn ", [*traits, inner["lifetime"]], between=" + ")
            case "function_pointer", inner:
                inputs = [each for _, each in inner["sig"]["inputs"]]
                return f"{self.qualifiers(inner['header'])}fn{self.signature(inputs, inner['sig']['output'])}"
            case "qualified_path", inner:
                return f"{self.show(inner['self_type'])}::{inner['name']}{self.arguments(inner.get('args'))}"
            case "trait_bound", inner:
                binder = listed("for<", map(self.parameter, inner["generic_params"]), "> ")
                return binder + ("?" if inner["modifier"] == "maybe" else "") + self.path(inner["trait"])
            case "use", inner:
                return listed("use<", (variant(each)[1] for each in inner), ">")
        raise KeyError(variant(value)[0])

    def qualifiers(self, header: Any) -> str:
        words = "".join(f"{word} " for word in ("const", "async", "unsafe") if header[f"is_{word}"])
        abi = variant(header["abi"])[0]
        return words if abi == "Rust" else f'{words}extern "{abi}" '

    def parameter(self, parameter: Any) -> str:
        name: str = parameter["name"]
        kind, inner = variant(parameter["kind"])
        if kind == "lifetime":
            return name + listed(": ", inner["outlives"], between=" + ")
        if kind == "const":
            return f"const {name}: {self.show(inner['type'])}" + listed(" = ", [inner["default"]])
        default = f" = {self.show(inner['default'])}" if inner["default"] else ""
        return "" if inner["is_synthetic"] else name + self.bounds(inner["bounds"]) + default

    def generics(self, inner: Any) -> tuple[str, str]:
        """The parameters, and the where clause."""
        generics = inner.get("generics", {"params": [], "where_predicates": []})
        clauses = [
            self.show(clause["type"]) + self.bounds(clause["bounds"]) if kind == "bound_predicate" else str(clause)
            for kind, clause in map(variant, generics["where_predicates"])
        ]
        return listed("<", map(self.parameter, generics["params"]), ">"), listed(" where ", clauses)

    def children(self, ids: Iterable[Any], parent: str, note: str = "") -> Iterator[str]:
        for child in ids:
            if str(child) in self.index:
                yield from (line + note for line in self.item(self.index[str(child)], parent + "::"))

    def item(self, item: Any, parent: str, name: str = "") -> Iterator[str]:
        kind, inner = variant(item["inner"])
        path = parent + (name or item["name"] or "")
        if kind == "use":
            yield from self.export(inner, parent)
        elif kind == "impl":
            yield from self.impl(inner, parent.removesuffix("::"))
        elif kind == "struct_field":
            yield f"{path}: field {self.show(inner)}"
        elif kind == "extern_crate":
            yield f"{path}: crate"
        else:
            yield f"{path}: {self.declaration(kind, inner)}{self.attributes(item)}"
            # A unit has no contents, a tuple a list of fields, and a struct a table with such a list.
            fields = variant(inner.get("kind", "unit"))[1] or []
            yield from self.children(fields["fields"] if isinstance(fields, dict) else fields, path)
            for key in ("items", "variants", "impls"):
                yield from self.children(inner.get(key, []), path)
            for each in inner.get("implementations", []):
                yield from self.impl(self.index[str(each)]["inner"]["impl"], path, of_trait=True)

    def attributes(self, item: Any) -> str:
        attributes = dict(map(variant, item["attrs"]))
        layout = [str(value) for value in attributes.get("repr", {}).values() if value not in (None, "rust")]
        return " #[non_exhaustive]" * ("non_exhaustive" in attributes) + listed(" #[repr(", layout, ")]")

    def declaration(self, kind: str, inner: Any) -> str:
        parameters, where = self.generics(inner)
        if kind == "function":
            inputs = [
                {"generic": self.show(each).replace("Self", "self")} if name == "self" else each
                for name, each in inner["sig"]["inputs"]
            ]
            signature = self.signature(inputs, inner["sig"]["output"])
            required = " (required)" * (not inner["has_body"])
            return f"{self.qualifiers(inner['header'])}fn{parameters}{signature}{where}{required}"
        if kind in ("constant", "assoc_const", "static"):
            value = inner.get("value") or inner.get("const", {}).get("expr", "_")
            return f"{kind.removeprefix('assoc_')} {self.show(inner['type'])}" + ("" if value == "_" else f" = {value}")
        text = kind + parameters + self.bounds(inner.get("bounds", []))
        if inner.get("type"):
            text += f" = {self.show(inner['type'])}"
        if inner.get("discriminant"):
            text += f" = {inner['discriminant']['value']}"
        fields = variant(inner.get("kind", "unit"))[1] or []
        is_private = fields["has_stripped_fields"] if isinstance(fields, dict) else None in fields
        notes = " (private fields)" * is_private + " (dyn compatible)" * inner.get("is_dyn_compatible", False)
        return f"{'unsafe ' * inner.get('is_unsafe', False)}{text}{where}{notes}"

    def export(self, use: Any, parent: str) -> Iterator[str]:
        target = self.index.get(str(use["id"]))
        if target is None or target["crate_id"]:
            yield f"{parent}{'*' if use['is_glob'] else use['name']}: use {use['source']}"
        elif use["is_glob"]:
            inner = variant(target["inner"])[1]
            yield from self.children(inner.get("items") or inner["variants"], parent.removesuffix("::"))
        else:
            yield from self.item(target, parent, use["name"])

    def impl(self, impl: Any, owner: str, of_trait: bool = False) -> Iterator[str]:
        if impl["blanket_impl"]:
            return
        parameters, where = self.generics(impl)
        subject, trait = self.show(impl["for"]), impl["trait"]
        if trait is None:
            yield from self.children(impl["items"], owner, f" in impl{parameters} {subject}{where}" * ("<" in subject))
        elif impl["is_synthetic"]:
            if self.name(trait) in AUTO_TRAITS:
                yield f"{owner}: auto {'!' * impl['is_negative']}{self.name(trait)}{' (on conditions)' * bool(where)}"
        # The crate's own traits list their impls, so the types need not.
        elif self.name(trait) not in UNSTABLE_TRAITS and (of_trait or not self.is_local(trait)):
            members = (self.index[str(each)] for each in impl["items"] if str(each) in self.index)
            types = [
                f"{each['name']} = {self.show(each['inner']['assoc_type']['type'])}"
                for each in members
                if "assoc_type" in each["inner"]
            ]
            header = f"impl{parameters} {'!' * impl['is_negative']}{self.path(trait)} for {subject}{where}"
            yield f"{owner}: {header}{listed(' { ', types, ' }')}"

    def is_local(self, path: Any) -> bool:
        return bool(self.index.get(str(path["id"]), {}).get("crate_id") == 0)

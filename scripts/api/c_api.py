"""What the C and C++ headers declare, without comments, function bodies or private members."""

import re
from collections.abc import Iterator
from pathlib import Path


def code(header: Path) -> str:
    return re.sub(r"//.*|/\*[\s\S]*?\*/", "", header.read_text())


def tidy(text: str) -> str:
    return " ".join(text.split()).replace("( ", "(")


def c_items(header: Path) -> Iterator[str]:
    text = re.sub(r"#ifdef __cplusplus[\s\S]*?#endif", "", code(header))
    yield from map(tidy, re.findall(r"^#define \w+ +\S.*", text, re.MULTILINE))
    text = re.sub(r"^#.*", "", text, flags=re.MULTILINE)
    # The types of a struct's fields, in their order, fix its layout on every platform.
    for name, fields in re.findall(r"(struct \w+) \{([^}]*)\}", text):
        for number, field in enumerate(fields.split(";")[:-1]):
            yield f"{name}, field {number:2}: {tidy(field)}"
    yield from map(tidy, re.sub(r"(struct \w+) \{[^}]*\}", r"\1", text).split(";")[:-1])


def cpp_items(header: Path) -> Iterator[str]:
    """The items of glshare.hpp and of its parts, which are in the folder of the same name."""
    text = "".join(map(code, [header, *sorted(header.with_suffix("").glob("*.hpp"))]))
    text = re.sub(r"^#.*|GLSHARE_NODISCARD", "", text, flags=re.MULTILINE)
    yield from scope(iter(re.findall(r"\b(?:public|protected|private):|[(){};]|\w+|[\s\S]", text)), "", True)


def group(tokens: Iterator[str], opening: str) -> str:
    """Takes the tokens up to the bracket that closes this one."""
    text = opening
    for token in tokens:
        text += group(tokens, token) if token in ("(", "{") else token
        if token in (")", "}"):
            break
    return text


def scope(tokens: Iterator[str], name: str, is_public: bool) -> Iterator[str]:
    """Takes the tokens up to the end of a namespace or class."""
    text, fields = "", 0
    # `detail::Owner` is the base of public classes, but nothing else in `detail` is public.
    is_public &= not name.endswith("::detail")
    for token in tokens:
        if token == "}":
            return
        if token in ("public:", "protected:", "private:"):
            is_public = token == "public:"
        elif token == "{" and (found := re.search(r"\benum class (\w+)", text)):
            yield from (f"{name}::{found[1]}::{item}" for item in re.findall(r"\w+ = \w+", group(tokens, token)))
            text = ""
        elif token == "{" and (found := re.search(r"\b(namespace|class|struct) [][\w ]*?(\w+)( :[^(]*)? $", text)):
            inner = list(scope(tokens, f"{name}::{found[2]}".lstrip(":"), found[1] != "class"))
            if is_public and found[1] != "namespace":
                yield f"{name}::{found[2]}: {tidy(text)}"
            if is_public or found[2] == "Owner":
                yield from inner
            text = ""
        # A brace that follows a name at once starts an initialiser, and any other a function's body.
        elif token == "(" or (token == "{" and not text[-1].isspace()):
            text += group(tokens, token)
        elif token in ("{", ";"):
            if token == "{":
                group(tokens, token)
            declaration = tidy(text).split(" : ")[0]
            if is_public and declaration:
                is_field = "(" not in declaration and not declaration.startswith(("using ", "template "))
                yield f"{name}{f', field {fields}' * is_field}: {declaration}"
                fields += is_field
            text = ""
        else:
            text += token

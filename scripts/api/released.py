"""Finds the items of a released API record that today's record no longer satisfies."""

import ast
import re

# No program can depend on these: the absence of an auto trait, a destructor, or the name of a type variable.
NO_PROMISE = re.compile(r": auto !|\bDrop for |= TypeVar\(")


def parameters(line: str) -> tuple[list[str], dict[str, str | None]]:
    """A Python function's positional parameters in order, and the default of every parameter."""
    function = ast.parse("def f" + line.partition(" def")[2] + ": ...").body[0]
    assert isinstance(function, ast.FunctionDef)
    given = function.args
    positional = [argument.arg for argument in given.posonlyargs + given.args]
    defaults: list[ast.expr | None] = [None] * (len(positional) - len(given.defaults))
    names = positional + [argument.arg for argument in given.kwonlyargs]
    values = [ast.unparse(default) if default else None for default in [*defaults, *given.defaults, *given.kw_defaults]]
    return positional, dict(zip(names, values, strict=True))


def takes_the_same_calls(old: str, new: str) -> bool:
    """Whether a Python function has only gained parameters or defaults. Annotations change nothing at run time."""
    if " def(" not in old or old.partition(" def(")[0] != new.partition(" def(")[0]:
        return False
    (old_order, old_defaults), (new_order, new_defaults) = parameters(old), parameters(new)
    return (
        new_order[: len(old_order)] == old_order
        and all(
            name in new_defaults and default in (None, new_defaults[name]) for name, default in old_defaults.items()
        )
        and all(name in old_defaults or default for name, default in new_defaults.items())
    )


def only_promises_more(old: str, new: str) -> bool:
    """Whether an item has only gained a `repr`, a sealed trait's bound, or a choice in a `Literal`."""
    for opening, separator in [(": trait: Sealed + ", " + "), (": assoc_type: ", " + "), ("= Literal[", ", ")]:
        (old_name, found, old_terms), (new_name, _, new_terms) = old.partition(opening), new.partition(opening)
        if found and old_name == new_name:
            return set(old_terms.rstrip("]").split(separator)) <= set(new_terms.rstrip("]").split(separator))
    return new == old + " #[repr(transparent)]"


def lost(released: list[str], current: list[str]) -> list[str]:
    changed = [line for line in released if line not in current and not NO_PROMISE.search(line)]
    return [
        old
        for old in changed
        if not any(takes_the_same_calls(old, new) or only_promises_more(old, new) for new in current)
    ]

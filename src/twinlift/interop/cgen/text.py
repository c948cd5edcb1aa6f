"""Fill in C templates. Users' text enters only as an identifier, a comment or a string."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

# The keywords of C and of C++, which may include a header, and macros that are in lower case.
_RESERVED = re.compile(
    "alignas|alignof|and(_eq)?|asm|assert|auto|bitand|bitor|bool|break|case|catch|char(8_t|16_t"
    "|32_t)?|class|co_(await|return|yield)|compl|complex|concept|const(eval|expr|init|_cast)?"
    "|continue|decltype|default|delete|do|double|dynamic_cast|else|enum|errno|explicit|export"
    "|extern|false|far|float|for|friend|goto|i386|if|inline|int|linux|long|math_errhandling|mutable"
    "|namespace|near|new|noexcept|not(_eq)?|nullptr|operator|or(_eq)?|private|protected|public"
    "|register|reinterpret_cast|requires|restrict|return|short|signed|sizeof|static(_assert|_cast)?"
    "|std(in|out|err)|struct|switch|template|this|thread_local|throw|true|try|typedef|typeid"
    "|typename|typeof(_unqual)?|union|unix|unsigned|using|virtual|void|volatile|wchar_t|while"
    "|xor(_eq)?"
)
_LONGEST = 56
"""C99 tells names apart by their first 63 characters; the rest is room for a number."""


@dataclass(frozen=True)
class Member:
    """A member of a struct, with the name and the note for its comment."""

    identifier: str
    name: str
    note: str


def identifiers(names: Iterable[str]) -> list[str]:
    """A distinct C identifier for each name. They are in lower case, clear of macros."""
    taken: dict[str, None] = {}
    for name in names:
        stem = "_".join(re.findall("[a-z0-9]+", name.lower()))[:_LONGEST] or "unnamed"
        stem = f"n{stem}" if stem[0].isdigit() else stem
        word, copies = f"{stem}_" if _RESERVED.fullmatch(stem) else stem, 1
        while word in taken:
            copies += 1
            word = f"{stem}_{copies}"
        taken[word] = None
    return list(taken)


def comment(text: str) -> str:
    """One line of ASCII that can neither open nor close a comment, nor hold a trigraph."""
    return re.sub(r"[^ -~]|[\\?]|(?<=\*)/|(?<=/)\*", "_", text)


def string(text: str) -> str:
    """A string literal, with octal escapes for all but the plainest characters."""
    data = text.encode(errors="replace")
    return '"' + re.sub(rb"[^\w .,:;'()-]", lambda m: b"\\%03o" % m[0][0], data).decode() + '"'


def render(folder: Path, **values: Any) -> dict[str, str]:
    """Every file in a folder by name. One named `NAME.jinja` is filled in, and becomes `NAME`."""
    environment = Environment(
        loader=FileSystemLoader(folder),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"comment": comment, "string": string}
    return {
        name.removesuffix(".jinja"): environment.get_template(name).render(values)
        if name.endswith(".jinja")
        else (folder / name).read_text(encoding="utf-8")
        for name in environment.list_templates()
    }

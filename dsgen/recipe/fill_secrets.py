#!/usr/bin/env python3
"""Write each private config from its template, NAME.in, which holds no password.

The values come from the environment, or else from the file .env in this folder.
dsgen copies this script into a folder that has secrets. It needs only Python 3.6.
"""

import hashlib
import os
import re
import sys
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, unquote

ENV_NAME, SUFFIX = ".env", ".in"
RECORD_NAME = ".dsgen-filled"
"""The hashes of the private files, by which an edit is noticed. They would give a password away."""
VARIABLE = re.compile(r"\$\{(\w+)\}")
MARK = re.compile(r"<<(uri|user|password|text) ([^<>\n]*)>>")
IN_A_URI = "%/:?#[]@!$&'()*+,;=~"
_IN_AN_ACCOUNT = ":!$&'()*+="
_ESCAPE = re.compile(r"""\\[\\'"abfnrtv]""")
_LINE = re.compile(
    r"""^[ \t]*(?:export[ \t]+)?(\w+)[ \t]*=[ \t]*
    (?:'((?:\\[\\']|[^'])*)'|"((?:\\[\\"]|[^"])*)"|(.*))""",
    re.MULTILINE | re.VERBOSE,
)


def expanded(uri: str, values: "Mapping[str, str]") -> str:
    """A variable before the `@` holds the password as it is, and is escaped here."""

    def value(found: "re.Match[str]") -> str:
        before, after = uri[: found.start()], uri[found.end() :]
        is_account = re.search(r"://[^/]*$", before) and re.match(r"[^/]*@", after)
        safe = _IN_AN_ACCOUNT if is_account else IN_A_URI.replace(",", "")
        return quote(values[found.group(1)], safe, errors="surrogateescape")

    return VARIABLE.sub(value, uri)


def filled(text: str, values: "Mapping[str, str]", is_yaml: bool = False) -> str:
    def value(found: "re.Match[str]") -> str:
        kind, inner = found.groups()
        if kind == "uri":
            return expanded(inner, values)
        if kind == "text":
            plain = VARIABLE.sub(lambda name: values[name.group(1)], inner)
        else:
            account = expanded(inner, values).partition("://")[2].rpartition("@")[0]
            plain = unquote(account.partition(":")[0 if kind == "user" else 2])
        plain = plain.replace("\\", "\\\\").replace("\n", "\\n")
        return plain.replace('"', '\\"') if is_yaml else plain

    return MARK.sub(value, text)


def _unescaped(found: "re.Match[str]") -> str:
    """As python-dotenv does it between double quotes."""
    return found.group().encode().decode("unicode-escape")


def environment(folder: Path) -> "dict[str, str]":
    values = {}
    for name, single, double, bare in _LINE.findall(read(folder / ENV_NAME)):
        quoted = re.sub(r"\\([\\'])", r"\1", single) + _ESCAPE.sub(_unescaped, double)
        values[name] = quoted or re.sub(r"\s+#.*", "", bare).strip()
    return {**values, **os.environ}


def read(path: Path) -> str:
    return path.read_text("utf-8-sig", "surrogateescape") if path.is_file() else ""


def record_line(name: str, data: bytes) -> str:
    return f"{hashlib.sha256(data).hexdigest()}  {name}\n"


def write_privately(path: Path, data: bytes) -> None:
    handle, draft = tempfile.mkstemp(prefix=".dsgen-", dir=str(path.parent))
    with os.fdopen(handle, "wb") as file:
        file.write(data)
    with suppress(OSError, AttributeError):  # root in a container must not lock the owner out
        os.chown(draft, path.parent.stat().st_uid, -1)
    Path(draft).replace(path)


def main(folder: Path) -> "str | None":
    values, before, record = environment(folder), read(folder / RECORD_NAME), ""
    templates = {path: read(path) for path in sorted(folder.rglob("*" + SUFFIX))}
    marks = [inner for text in templates.values() for _, inner in MARK.findall(text)]
    missing = sorted(
        name for name in set(VARIABLE.findall(" ".join(marks))) if not values.get(name)
    )
    if missing:
        return f"error: set {', '.join(missing)} in {folder / ENV_NAME}, or in the environment"
    for template in (path for path, text in templates.items() if MARK.search(text)):
        path = template.with_suffix("")
        name, is_yaml = path.relative_to(folder).as_posix(), path.suffix in (".yml", ".yaml")
        data = filled(templates[template], values, is_yaml).encode(errors="surrogateescape")
        found = path.read_bytes() if path.exists() else data
        if found != data and record_line(name, found) not in before:
            print(f"kept your version of {name}; delete it to get a new one", file=sys.stderr)
        else:
            write_privately(path, data)
        record += record_line(name, data)
    write_privately(folder / RECORD_NAME, record.encode(errors="surrogateescape"))
    return None


if __name__ == "__main__":
    sys.exit(main(Path(__file__).absolute().parent))

"""Passwords stay out of recipes and plans, which hold only `${NAME}`. `.env` has the values."""

import os
import re
from functools import cached_property
from itertools import count
from pathlib import Path
from urllib.parse import quote, unquote

from dsgen.errors import DsgenError, concerning
from dsgen.masking import with_secrets_replaced
from dsgen.recipe.fill_secrets import ENV_NAME, IN_A_URI, VARIABLE, expanded


class Secrets:
    """`others` are folders whose `.env` helps out. What is taken from there is copied."""

    def __init__(self, folder: Path, *others: Path) -> None:
        self._folder, self._others = folder, others
        self.added: dict[str, str] = {}
        """What the folder's `.env` must gain."""
        self.lifted_any = False

    @cached_property
    def values(self) -> dict[str, str]:
        return {**_read(self._folder), **os.environ}

    def lifted(self, text: str, owner: str) -> str:
        """The text with a variable in the place of each secret."""

        def variable(form: str, secret: str) -> str:
            return self._variable(unquote(secret) if form == "account" else secret, owner)

        return with_secrets_replaced(text, variable)

    def lifted_value(self, key: str, text: str, owner: str) -> str:
        """Some secrets show only beside their key."""
        return self.lifted(f"{key}={text}", owner).removeprefix(f"{key}=")

    def template(self, text: str, owner: str) -> str:
        """Of a key file, whose backslashes are doubled."""

        def variable(form: str, secret: str) -> str:
            plain = secret.replace("\\\\", "\\")
            return f"<<text {self._variable(plain, owner)}>>"

        return with_secrets_replaced(text, variable)

    def _variable(self, secret: str, owner: str) -> str:
        """No value that is there is ever replaced."""
        stem = re.sub(r"\W+", "_", owner, flags=re.ASCII).strip("_").upper()
        stem = f"{stem}_PASSWORD" if stem[:1].isalpha() else f"STREAM{stem}_PASSWORD"
        names = (f"{stem}_{number}" if number > 1 else stem for number in count(1))
        name = next(name for name in names if self.values.get(name, secret) == secret)
        if name not in _read(self._folder):
            self.added[name] = self.values[name] = secret
        self.lifted_any = True
        return f"${{{name}}}"

    def require(self, text: str) -> None:
        names = [name for name in VARIABLE.findall(text) if not self.values.get(name)]
        for folder in self._others if names else ():
            found = {name: value for name, value in _read(folder).items() if name in names}
            self.added |= found
            self.values.update(found)
        if missing := [name for name in dict.fromkeys(names) if not self.values.get(name)]:
            help = f"add `{missing[0]}=...` to {self._folder / ENV_NAME}, or to the environment"
            raise DsgenError(f"{', '.join(missing)} is not set", help)

    def expanded(self, uri: str) -> str:
        self.require(uri)
        if "://" in uri:
            return expanded(uri, self.values)
        return VARIABLE.sub(lambda found: self.values[found[1]], uri)

    def marked(self, text: str) -> str:
        """A value of a config, in which each variable waits to be filled in."""
        self.require(text)
        return VARIABLE.sub(r"<<text \g<0>>>", text)

    def env_text(self) -> str:
        """The folder's `.env` with the new values. No line that is there changes."""
        path = self._folder / ENV_NAME
        before = path.read_bytes().decode() if path.is_file() else ""
        lines = [before if before.endswith("\n") or not before else f"{before}\n"]
        for name, value in self.added.items():
            escaped = re.sub(r"[\\']", r"\\\g<0>", value)
            is_plain = re.fullmatch(r"[\w.@%+=,:/^-]+", value)  # `docker --env-file` keeps quotes
            lines.append(f"{name}={value}\n" if is_plain else f"{name}='{escaped}'\n")
        return "".join(lines)


def mark(kind: str, uri: str) -> str:
    """What stands in a template for the URI, or for its user or its password."""
    return f"<<{kind} {quote(os.fsencode(uri), IN_A_URI + '{}')}>>"


def _read(folder: Path) -> dict[str, str]:
    path = folder / ENV_NAME
    if not path.is_file():
        return {}
    from dotenv import dotenv_values  # most folders have none

    with concerning(path):
        try:
            values = dotenv_values(path, interpolate=False, encoding="utf-8-sig")
        except UnicodeDecodeError:
            raise DsgenError("the file is not UTF-8 text", "save it as UTF-8") from None
    return {name: value for name, value in values.items() if value}

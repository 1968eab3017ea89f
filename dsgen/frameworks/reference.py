"""A command that the user has asked dsgen to run."""

from collections.abc import Mapping
from pathlib import Path

from dsgen.errors import DsgenError

SECONDS = 120


class Reference:
    """`seconds` is the limit for each picture. `variables` may have what `${NAME}` stands for."""

    def __init__(
        self, command: str, folder: Path, seconds: float, variables: Mapping[str, str] | None = None
    ) -> None:
        self.variables = {k: v for k, v in (variables or {}).items() if f"${{{k}}}" in command}
        if "{}" not in command:
            help = 'put it where the script takes its picture: --reference "python demo.py {}"'
            raise DsgenError("the reference has no {}", help)
        self.command, self.folder, self.seconds = command, folder, seconds

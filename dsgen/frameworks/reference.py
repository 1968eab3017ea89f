"""A command that the user has asked dsgen to run."""

from pathlib import Path

from dsgen.errors import DsgenError

SECONDS = 120


class Reference:
    """`seconds` is the limit for each picture."""

    def __init__(self, command: str, folder: Path, seconds: float) -> None:
        if "{}" not in command:
            help = 'put it where the script takes its picture: --reference "python demo.py {}"'
            raise DsgenError("the reference has no {}", help)
        self.command, self.folder, self.seconds = command, folder, seconds

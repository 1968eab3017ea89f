"""A command that the user has asked dsgen to run."""

from dataclasses import dataclass
from pathlib import Path

from dsgen.errors import DsgenError

SECONDS = 120


@dataclass(frozen=True)
class Reference:
    command: str
    folder: Path = Path()
    seconds: float = SECONDS
    """For each picture."""

    def __post_init__(self) -> None:
        if "{}" not in self.command:
            help = 'put it where the script takes its picture: --reference "python demo.py {}"'
            raise DsgenError("the reference has no {}", help)

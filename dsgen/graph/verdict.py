"""What a proof showed, apart from the proof's own heavy imports."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Proof:
    proved: bool
    reason: str
    """What was compared, or why that shows nothing."""

    def __str__(self) -> str:
        return ("proved: " if self.proved else "not proved: ") + self.reason

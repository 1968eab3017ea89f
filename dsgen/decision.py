"""A value together with where it came from, so that nothing is assumed in silence."""

from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

Origin = Literal[
    "flag",
    "measured",
    "pictures",
    "metadata",
    "side file",
    "graph",
    "machine",
    "weights",
    "family default",
    "assumed",
]
T_co = TypeVar("T_co", covariant=True)


@dataclass(frozen=True)
class Decision(Generic[T_co]):
    value: T_co
    origin: Origin
    reason: str = ""
    """A short lower-case phrase, such as "the graph ends in Softmax"."""
    is_close: bool = False
    """The evidence points to this value, but does not rule the others out."""

    @property
    def is_guess(self) -> bool:
        return self.is_close or self.origin in ("weights", "family default", "assumed")

    @property
    def provenance(self) -> str:
        return f"{self.origin}: {self.reason}" if self.reason else self.origin

    def shown(self, text: str) -> "Decision[str]":
        """The same decision with its value in words."""
        return Decision(text, self.origin, self.reason, self.is_close)

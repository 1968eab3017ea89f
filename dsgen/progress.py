"""How long steps report what they are doing, without printing."""

from collections.abc import Callable

Progress = Callable[[str], None]
"""Called with a short phrase, such as "proving the rewrite", whenever the step changes."""


def silent(step: str) -> None:
    """The default: report nothing."""

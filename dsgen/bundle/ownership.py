"""Which files of a folder are dsgen's to replace, and which are its user's."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath

from dsgen.errors import DsgenError

_FOR_PEOPLE = (".md", ".py", "ignore")


@dataclass(frozen=True)
class Ownership:
    """Three sets of hashes, each by a file's name in the folder."""

    new: Mapping[str, str]
    generated: Mapping[str, str]
    """What dsgen wrote the last time."""
    found: Mapping[str, str | None]
    """What is there now, for every name of the other two."""
    optional: Collection[str]
    """Files that DeepStream does not read, and that may therefore be out of date."""
    force: bool

    @property
    def theirs(self) -> list[str]:
        """What the user has edited or written in the place of a new file."""
        ours = {name: (None, digest, self.generated.get(name)) for name, digest in self.new.items()}
        return sorted(name for name in self.new if self.found[name] not in ours[name])

    @property
    def in_the_way(self) -> list[str]:
        needed = (name for name in self.theirs if name not in self.optional)
        return [name for name in needed if self.generated.get(name) != self.new[name]]

    @property
    def left_behind(self) -> list[str]:
        """Edited, and no longer generated, so that DeepStream would run without the edit."""
        gone = self.generated.keys() - self.new.keys()
        return sorted(name for name in gone if self.found[name] not in (None, self.generated[name]))

    @property
    def superseded(self) -> list[str]:
        """Those of `left_behind` that stand in a folder which is still in use."""
        in_use = {PurePosixPath(name).parent for name in self.new}
        gone = (name for name in self.left_behind if not name.endswith(_FOR_PEOPLE))
        return [name for name in gone if PurePosixPath(name).parent in in_use]

    @property
    def kept(self) -> list[str]:
        replaced = {*self.in_the_way, *(self.generated if self.force else ())}
        return [name for name in self.theirs if name not in replaced]

    @property
    def outdated(self) -> set[str]:
        """What changes or goes. A deleted file that comes back as it was does not count."""
        before = {name: digest or self.generated.get(name) for name, digest in self.found.items()}
        return {name for name in before if self.new.get(name) != before[name]} - set(self.kept)

    @property
    def dropped(self) -> set[str]:
        """No longer generated, and either never edited or about to be saved as a copy."""
        gone = self.outdated - set(self.new)
        return {n for n in gone if self.found[n] == self.generated[n]} | set(self.superseded)

    def check(self) -> None:
        if self.force or not (blocked := self.in_the_way + self.superseded):
            return
        others = ", ".join(n for n in self.theirs if n in self.generated and n not in blocked)
        raise DsgenError(
            f"{', '.join(blocked)} must change, but dsgen did not write what is there now",
            "pass --force, which saves your version as NAME.orig"
            + (f", and also undoes your edits of {others}" if others else ""),
        )

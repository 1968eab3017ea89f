"""`dsgen doctor`: does this machine run this bundle, and give the right answer?"""

import shutil
import tempfile
from pathlib import Path

from dsgen.diagnosis.links import check_bundle
from dsgen.diagnosis.machine import survey
from dsgen.diagnosis.report import Diagnosis
from dsgen.diagnosis.stack import judge
from dsgen.diagnosis.try_engine import Bench
from dsgen.errors import DsgenError, concerning
from dsgen.options import StrPath
from dsgen.progress import Progress, silent


def doctor(
    folder: StrPath | None = None,
    *,
    picture: StrPath | None = None,
    fps: float = 30,
    time_limit: float = 3600,
    progress: Progress = silent,
) -> Diagnosis:
    """Check this machine and, with `folder`, test a bundle or a project on it link by link.

    `picture` replaces the stored test picture, `fps` is what each source delivers, and
    `time_limit` is the seconds that one program may take. A missing engine is built. Nothing else
    in the folder changes.
    """
    if not (fps > 0 and 0 < time_limit <= 86400):
        raise DsgenError("--fps and --time-limit must be above 0, and the limit at most a day")
    if folder is None and picture is not None:
        raise DsgenError("a picture is for the test of a bundle", "name its folder too")
    progress("looking at this machine")
    machine, links, given = survey(), [], None if picture is None else Path(picture)
    if folder is not None:
        bench = Bench(
            machine.backend, Path(tempfile.mkdtemp(prefix="dsgen-doctor-")), time_limit, progress
        )
        try:
            with concerning(Path(folder)):
                links = list(check_bundle(Path(folder), given, fps, machine, bench))
        finally:
            if not any(check.log for check in links):
                shutil.rmtree(bench.logs)
    own, links = ([check.for_pasting() for check in part] for part in (judge(machine), links))
    return Diagnosis(machine.versions, tuple(own), tuple(links))

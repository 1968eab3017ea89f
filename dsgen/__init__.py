"""Turn a vision model into a DeepStream bundle whose model, engine and configs agree.

The names in `__all__` are the public API. Each command is one function that returns data and
prints nothing. They and their result types load on first use, so a quick command stays quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from dsgen.errors import DsgenError
from dsgen.options import ModelOptions
from dsgen.version import __version__

_HOMES = {
    "jobs.adopt": "adopt Adopted",
    "jobs.build": "build BuildResult",
    "bundle.build": "EngineResult",
    "jobs.doctor": "doctor",
    "diagnosis.report": "Check Diagnosis",
    "jobs.evaluate": "evaluate Evaluation",
    "evaluation.metrics": "ClassAccuracy",
    "jobs.explain": "explain Explanation",
    "jobs.generate": "generate",
    "jobs.init": "init",
    "jobs.inspect": "inspect",
    "prepare.describe": "Inspection",
    "jobs.preview": "preview",
    "jobs.rewrite": "rewrite Rewritten",
    "jobs.validate": "validate",
    "validation.run": "Validation",
    "bundle.report": "Bundle Generated",
    "emulation.report": "Preview PreviewFrame PreviewObject PreviewSegment PreviewTensor",
    "decision": "Decision",
    "findings": "Finding",
    "graph.verdict": "Proof",
    "logs.causes": "Cause",
}
__all__ = ["DsgenError", "ModelOptions", "__version__", *" ".join(_HOMES.values()).split()]

if TYPE_CHECKING:
    from dsgen.bundle.build import EngineResult as EngineResult
    from dsgen.bundle.report import Bundle as Bundle, Generated as Generated
    from dsgen.decision import Decision as Decision
    from dsgen.diagnosis.report import Check as Check, Diagnosis as Diagnosis
    from dsgen.emulation.report import (
        Preview as Preview,
        PreviewFrame as PreviewFrame,
        PreviewObject as PreviewObject,
        PreviewSegment as PreviewSegment,
        PreviewTensor as PreviewTensor,
    )
    from dsgen.evaluation.metrics import ClassAccuracy as ClassAccuracy
    from dsgen.findings import Finding as Finding
    from dsgen.graph.verdict import Proof as Proof
    from dsgen.jobs.adopt import Adopted as Adopted, adopt as adopt
    from dsgen.jobs.build import BuildResult as BuildResult, build as build
    from dsgen.jobs.doctor import doctor as doctor
    from dsgen.jobs.evaluate import Evaluation as Evaluation, evaluate as evaluate
    from dsgen.jobs.explain import Explanation as Explanation, explain as explain
    from dsgen.jobs.generate import generate as generate
    from dsgen.jobs.init import init as init
    from dsgen.jobs.inspect import inspect as inspect
    from dsgen.jobs.preview import preview as preview
    from dsgen.jobs.rewrite import Rewritten as Rewritten, rewrite as rewrite
    from dsgen.jobs.validate import validate as validate
    from dsgen.logs.causes import Cause as Cause
    from dsgen.prepare.describe import Inspection as Inspection
    from dsgen.validation.run import Validation as Validation
else:

    def __getattr__(name):
        for home, names in _HOMES.items():
            if name in names.split():
                return getattr(import_module(f"dsgen.{home}"), name)
        raise AttributeError(f"module 'dsgen' has no attribute {name!r}")

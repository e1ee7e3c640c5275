"""Turn prediction logs into a verdict people can trust."""

from importlib import import_module
from typing import TYPE_CHECKING

from evalframe.audit.plan import plan_audit
from evalframe.constructors import evaluate, from_matrix, load, merge
from evalframe.cross_validation import cross_predict
from evalframe.errors import (
    DeliveryError,
    EvalframeError,
    EvalframeWarning,
    InputError,
    RenderError,
    UsageError,
)
from evalframe.evaluation import Evaluation
from evalframe.folds import assign_folds, split
from evalframe.metrics.defined import define_metric
from evalframe.options import AUTO
from evalframe.version import __version__

if TYPE_CHECKING:
    from evalframe.decisions.results import Finding, Verdict
    from evalframe.jobs.mail import send_report
    from evalframe.jobs.run import JobResult, run_job
    from evalframe.reporting.check import Check
    from evalframe.reporting.figure import Figure
    from evalframe.reporting.report import Report

__all__ = [
    "AUTO",
    "Check",
    "DeliveryError",
    "EvalframeError",
    "EvalframeWarning",
    "Evaluation",
    "Figure",
    "Finding",
    "InputError",
    "JobResult",
    "RenderError",
    "Report",
    "UsageError",
    "Verdict",
    "__version__",
    "assign_folds",
    "cross_predict",
    "define_metric",
    "evaluate",
    "from_matrix",
    "load",
    "merge",
    "plan_audit",
    "run_job",
    "send_report",
    "split",
]

# These import SciPy, Jinja or pydantic, which would slow down `import evalframe`.
_LOADED_ON_USE = {
    "Finding": "decisions.results",
    "Verdict": "decisions.results",
    "Check": "reporting.check",
    "Figure": "reporting.figure",
    "Report": "reporting.report",
    "JobResult": "jobs.run",
    "run_job": "jobs.run",
    "send_report": "jobs.mail",
}


# Type checkers must not see this, or they would accept any name at all.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _LOADED_ON_USE:
            raise AttributeError(f"module 'evalframe' has no attribute {name!r}")
        return getattr(import_module(f"evalframe.{_LOADED_ON_USE[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)

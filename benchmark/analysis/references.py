"""What a method is compared with: a named method, the best control, or the best of all."""

from collections.abc import Iterable
from dataclasses import dataclass

from covshift.benchmark.analysis.labels import LABELS
from covshift.benchmark.analysis.summaries import Summary
from covshift.benchmark.records.manifest import Manifest
from covshift.common.messages import listing, nearest


@dataclass(frozen=True)
class Reference:
    """Where several summaries match, the best of them serves."""

    name: str
    method: str | None = None
    model: str | None = None  # by default, the model of the summary that it is compared with
    role: str | None = None

    @classmethod
    def to(cls, method: str, model: str | None = None) -> "Reference":
        return cls(method if model is None else f"{method} ({model})", method, model)

    @property
    def label(self) -> str:
        """Its name in a sentence."""
        if self.method is None:
            return self.name
        return LABELS.get(self.method, self.method) + self.name.removeprefix(self.method)

    def among(self, summaries: Iterable[Summary], model: str) -> Summary | None:
        """The one of a task's `summaries` that those of `model` face. An oracle must be named."""
        matches = (
            summary
            for summary in summaries
            if summary.model == (self.model or model)
            and self.role in (None, summary.role)
            and (summary.ranked if self.method is None else summary.method == self.method)
            and summary.complete
        )
        return min(matches, key=Summary.loss, default=None)


BEST = Reference("the best")
BEST_CONTROL = Reference("the best control", role="control")
ERM = Reference.to("erm")


def find_reference(manifest: Manifest, text: str) -> Reference:
    """The reference that a user means by `METHOD`, `METHOD:MODEL` or `control`.

    A method that ran on one model alone is the reference for every model.
    """
    pairs = list(dict.fromkeys((cell.method, cell.model) for cell in manifest.cells))
    if models := [model for method, model in pairs if method == text]:
        alone = len(models) == 1 and any(model != models[0] for _, model in pairs)
        return Reference(text, text, models[0] if alone else None)
    for method, model in pairs:
        if text == f"{method}:{model}":
            return Reference.to(method, model)
    if text == "control" and any(cell.role == "control" for cell in manifest.cells):
        return BEST_CONTROL
    named = text.partition(":")[0]
    if models := [model for method, model in pairs if method == named]:
        raise ValueError(f"this run has no {text!r}; {named} ran on {listing(models)}")
    choices = [*(method for method, _ in pairs), *(":".join(p) for p in pairs if p[1] == text)]
    raise ValueError(f"this run has no method {text!r} to compare with; {nearest(text, choices)}")

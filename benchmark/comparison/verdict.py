"""Which candidate to use, what to expect of it, and whether it clearly beats ERM."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from covshift.benchmark.comparison.expectation import expected_gap
from covshift.benchmark.comparison.lineup import BASELINE, CONSTANT, FAVOURITE, Candidate
from covshift.benchmark.comparison.performance import COVERAGE, Performance
from covshift.benchmark.comparison.significance import Gain, gain_over
from covshift.benchmark.metrics import METRICS
from covshift.benchmark.report.document import decimals_for, figure
from covshift.common.messages import counted

WORTH_KNOWING = 0.05  # of ERM's loss: while so large a gain is possible, the question is open
FEW_ROWS = 100
ROUNDING = 1e-6


@dataclass(frozen=True, repr=False)
class Verdict:
    ranking: list[Performance]  # as `rank` orders them; it holds ERM
    aim: str
    forced: Sequence[Candidate]  # what `--use` names, of which the ranking holds one or more
    place: Callable[[str], str]  # an environment's name in a sentence

    @property
    def best(self) -> Performance:
        return self.ranking[0]

    @property
    def chosen(self) -> Performance:
        """The best estimate, whether or not its lead is clear, unless `--use` names another."""
        return next(one for one in self.ranking if one.candidate in self.forced or not self.forced)

    @property
    def erm(self) -> Performance:
        """ERM with whichever model serves it best."""
        return next(one for one in self.ranking if one.method == BASELINE)

    @cached_property
    def leads(self) -> dict[Performance, Gain]:
        """The gain of the best over each of the others."""
        return {other: self._gain(self.best, other) for other in self.ranking[1:]}

    @property
    def beats_erm(self) -> bool:
        """Whether the chosen method is clearly better than ERM with its best model.

        A constant is no winner: if it comes first, nothing was learned.
        """
        is_rival = self.chosen.method not in (BASELINE, CONSTANT)
        return is_rival and self._gain(self.chosen, self.erm).clear

    @property
    def too_little_evidence(self) -> bool:
        """Whether no rival clearly beats ERM, although the rows leave room for one that does."""
        if self.beats_erm or (self.best is not self.erm and self.leads[self.erm].clear):
            return False
        if self.best.independent_rows < FEW_ROWS:
            return True
        # To rule out every rival needs no allowance for their number.
        rivals = (one for one in self.ranking if one.method not in (BASELINE, CONSTANT))
        gains = [gain_over(one, self.erm, self.aim, rivals=1) for one in rivals]
        worth = WORTH_KNOWING * abs(self.erm.loss(self.aim))
        return any(gain.value + gain.margin > worth for gain in gains)

    def __repr__(self) -> str:
        return " ".join(self.paragraphs())

    def paragraphs(self) -> list[str]:
        return [f"{self.advice()} {self.expectation()}", self.evidence()]

    def _gain(self, one: Performance, other: Performance) -> Gain:
        return gain_over(one, other, self.aim, rivals=len(self.ranking) - 1)

    def _figure(self, value: float) -> str:
        return figure(value, decimals_for([self.best.mean]))

    def advice(self) -> str:
        label = METRICS[self.best.metric].label
        measure = f"expected {label} in a new environment"
        if self.aim == "worst":
            measure = f"worst-case {label}, allowing for each environment's size"
        if self.chosen is self.best:
            return f"Use {self.best.name}. It has the best {measure}."
        return f"Use {self.chosen.name}, as --use asks."

    def expectation(self) -> str:
        chosen, label = self.chosen, METRICS[self.best.metric].label
        mean, worst, low, high = map(self._figure, (chosen.mean, chosen.worst, *chosen.range))
        place = self.place(chosen.worst_env)
        if len(chosen.by_env) == 1:
            return (
                f"Its {label} was {mean} in {place} ({low} to {high} on other such rows). One "
                "environment cannot show how much others will differ."
            )
        return (
            f"Expect its {label} to be about {mean}, and from {low} to {high} in {COVERAGE:.0%} of "
            f"environments like the {len(chosen.by_env)} tested. Its worst was {worst}, in {place}."
        )

    def evidence(self) -> str:
        parts = self._against_erm(), self._passed_over(), self._against_others(), self._caution()
        return " ".join(filter(None, parts))

    def _against_erm(self) -> str:
        chosen, erm = self.chosen, self.erm
        if chosen is not self.best:
            lead = self.leads[chosen]
            return f"It is {self._placed(-lead.value, self.best, chosen)}, {self._noise(lead)}."
        if chosen.method in (BASELINE, CONSTANT):
            if self.too_little_evidence:
                return "There is too little evidence to tell whether anything beats ERM."
            return "Nothing beats ERM here." if chosen.method == BASELINE else ""
        gain = self._gain(chosen, erm)
        ahead = int((chosen.sign * (erm.by_env - chosen.by_env) > 0).sum())
        lead_over_erm = (
            f"{chosen.name} is {self._placed(gain.value, erm, erm)}, "
            f"{self._noise(gain)}. It is ahead in {ahead} of "
            f"{counted(len(erm.by_env), 'environment')}."
        )
        if self.beats_erm:
            return f"It beats ERM: {lead_over_erm}"
        if self.too_little_evidence:
            return (
                f"There is too little evidence to tell whether anything beats ERM: {lead_over_erm}"
            )
        return f"Nothing clearly beats ERM here: {lead_over_erm}"

    def _placed(self, lead: float, other: Performance, unit: Performance) -> str:
        """For example, 'ahead of erm (mlp) by 0.12 (3.0%)', as a share of the loss of `unit`."""
        loss = unit.loss(self.aim)
        share = f" ({abs(lead) / loss:.1%})" if loss > 0 else ""
        side = "ahead of" if lead > 0 else "behind"
        return f"{side} {other.name} by {self._figure(abs(lead))}{share}"

    def _noise(self, gain: Gain) -> str:
        if not gain.testable:
            return "on too few independent rows to test"
        side = "more than" if abs(gain.value) > gain.margin else "within"
        return f"which is {side} the {self._figure(gain.margin)} that noise could give"

    def _passed_over(self) -> str:
        """Why the favourite is recommended where another has the better score."""
        ahead = [one for one, lead in self.leads.items() if lead.value < 0]
        if self.chosen is not self.best or self.best.method != FAVOURITE or not ahead:
            return ""
        return (
            f"{ahead[0].name} scored best here, but such a lead in "
            f"{counted(len(self.best.by_env), 'environment')} is not expected to last in a new "
            "one; --use overrules this."
        )

    def _against_others(self) -> str:
        """ERM with one model may clearly beat ERM with another, which is a finding too."""
        beaten = [
            other.model
            for other, lead in self.leads.items()
            if other.method == self.chosen.method and lead.clear
        ]
        if self.chosen is not self.best or not beaten:
            return ""
        return (
            f"The model matters: {self.chosen.model} is clearly better than {' and '.join(beaten)}."
        )

    def _caution(self) -> str:
        chosen = self.chosen
        if chosen.method == CONSTANT:
            unlearned = (
                "There is no winner: no model did better than one that ignores the features."
            )
            return unlearned if chosen is self.best else ""
        constants = (one for one in self.ranking if one.method == CONSTANT)
        gains = (self._gain(chosen, constant) for constant in constants)
        if any(gain.testable and not gain.clear for gain in gains):
            return "Take care: it is not clearly better than a constant that ignores the features."
        if self.beats_erm and chosen.candidate.role == "control":
            return f"The gain comes from the model: {chosen.method} does nothing about the shift."
        if self.beats_erm and chosen.model != self.erm.model:
            return "The two use different models, so the gain may come from the model."
        return ""


def rank(performances: Sequence[Performance], aim: str) -> list[Performance]:
    """The lowest expected loss first, and the others by their scores.

    Of losses that differ by rounding alone, ERM's comes first.
    """

    def loss(one: Performance) -> float:
        own = one.loss(aim)
        return own if one.method == BASELINE else own + ROUNDING * abs(own)

    ranking = sorted(performances, key=loss)
    favourite = next((one for one in ranking if one.method == FAVOURITE), None)
    if favourite is None:
        return ranking
    gaps = {one: expected_gap(one, favourite, aim) for one in ranking[: ranking.index(favourite)]}
    best = min([favourite, *gaps], key=lambda one: gaps.get(one, 0.0))
    return [best, *(one for one in ranking if one is not best)]

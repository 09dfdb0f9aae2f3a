"""How much of a result is owed to the model, to the method and to the selection rule."""

from collections.abc import Iterator, Mapping

from covshift.benchmark.analysis.ranking import Ranking
from covshift.benchmark.analysis.ratios import Ratio, method_ratios
from covshift.benchmark.analysis.references import Reference
from covshift.benchmark.analysis.summaries import grouped
from covshift.benchmark.report.conclusions import VERDICTS
from covshift.benchmark.report.document import Block, figure
from covshift.benchmark.report.plots import Chart, Plot
from covshift.benchmark.report.ranking_charts import NO_CHANGE, ratio_series
from covshift.common.messages import in_series

MOST_TABLES = 0.75
"""The share of the tables that a method must apply to, so that its ratio compares with others'."""


def choices(ranking: Ranking, rules: Mapping[str, Ratio]) -> list[Block]:
    """A sentence for each choice, and one figure. `rules` holds each rule's ratio to validation."""
    first = ranking.erms[0]
    erms = [summary for erm in ranking.erms for summary in ranking.summaries[erm]]
    found = method_ratios(ranking.results, Reference.to("erm", first.model), erms)
    models = {model: ratio for (_, model), ratio in found.items()}
    best, typical = (dict(_methods(ranking, share)) for share in (0, 0.5))
    methods = {f"best on {model}": ratio for model, ratio in best.items()}
    methods |= {f"median on {model}": ratio for model, ratio in typical.items()}

    blocks: list[Block] = []
    if models:
        factors = _each(models, "for")
        blocks.append(f"Changing ERM's model from {first.model} multiplies its loss by {factors}.")
    if methods:
        blocks.append(
            f"With the model kept, the best method multiplies ERM's loss by {_each(best, 'on')}. "
            f"The median method multiplies it by {_each(typical, 'on')}."
        )
    blocks.append(
        "Where there are several trials, picking one by another rule than validation multiplies "
        f"the loss by {_each(rules, 'for')}."
        if rules
        else "No method has several trials here, so the selection rules cannot be compared."
    )
    kinds = (
        ("The model", f"ERM's loss relative to {first.name}", models),
        ("The method", "Loss relative to ERM on the same model", methods),
        ("The selection rule", "Loss relative to the validation rule's pick", rules),
    )
    # The plots share one scale, so that the three choices compare by eye.
    ends = [end for *_, own in kinds for ratio in own.values() for end in (ratio.low, ratio.high)]
    plots = [
        Plot(title, label, "", rows, [NO_CHANGE], log=True, covers=ends)
        for title, label, ratios in kinds
        if (rows := [ratio_series(name, ratio) for name, ratio in ratios.items()])
    ]
    title = "What the model, the method and the selection rule are each worth"
    caption = (
        "Loss in the worst test environment, as a geometric mean over the real tables with its 95% "
        "interval; lower is better. The best method is picked by these test scores, which flatters "
        "it. The default rule tunes nothing, the oracle rule sees test rows, and the weighted rule "
        "needs unlabelled target rows and is measured on their track."
    )
    return [*blocks, Chart("intervals", "choices", title, caption, plots)] if plots else blocks


def _methods(ranking: Ranking, share: float) -> Iterator[tuple[str, Ratio]]:
    """For each model, the ratio of the method that this share of the others are ahead of."""
    ratios = ranking.on_same_model()
    usual = {p: ratios[p] for p in ratios if ratios[p].tables >= MOST_TABLES * ranking.n_tables}
    by_model = grouped(usual, lambda pairing: pairing.model)
    for model in sorted(by_model):
        order = sorted((usual[pairing] for pairing in by_model[model]), key=lambda r: r.mean)
        yield model, order[int(share * len(order))]


def _each(ratios: Mapping[str, Ratio], preposition: str) -> str:
    """The figures in a row, each with its verdict unless none is significant."""
    all_tied = {ratio.verdict for ratio in ratios.values()} - {""} == {"tie"}
    figures = [
        f"{figure(ratio.mean, 2)} {preposition} {name}"
        + ("" if all_tied and ratio.verdict else f" ({VERDICTS.get(ratio.verdict, 'not tested')})")
        for name, ratio in ratios.items()
    ]
    text = in_series(figures)
    return f"{text}, with no significant difference" if all_tied else text

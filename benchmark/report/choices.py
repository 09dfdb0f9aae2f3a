"""How much of a result is owed to the model, to the method and to the selection rule."""

from collections.abc import Iterator, Mapping

from covshift.benchmark.analysis.ranking import Ranking
from covshift.benchmark.analysis.ratios import Ratio, method_ratios
from covshift.benchmark.analysis.references import Reference
from covshift.benchmark.analysis.summaries import grouped
from covshift.benchmark.report.document import Block, figure
from covshift.benchmark.report.plots import Chart, Plot
from covshift.benchmark.report.ranking_charts import NO_CHANGE, ratio_series

_VERDICTS = {"win": "a significant gain", "loss": "a significant loss", "tie": "not significant"}


def choices(ranking: Ranking, rules: Mapping[str, Ratio]) -> list[Block]:
    """A sentence for each choice, and one figure. `rules` holds each rule's ratio to validation."""
    first = ranking.erms[0]
    erms = [summary for erm in ranking.erms for summary in ranking.summaries[erm]]
    found = method_ratios(ranking.results, Reference.to("erm", first.model), erms)
    models = {model: ratio for (_, model), ratio in found.items()}
    methods = dict(_best_and_median(ranking))
    kinds = (
        ("Model", f"ERM's loss, relative to {first.name}", models),
        ("Method", "Loss relative to ERM on the same model", methods),
        ("Rule", "Loss relative to the validation rule's choice", rules),
    )
    rows = {
        kind: [ratio_series(name, ratio) for name, ratio in ratios.items()]
        for kind, _, ratios in kinds
    }
    # The plots share one scale, so that the three choices compare by eye.
    ends = [end for own in rows.values() for one in own for end in (*one.y, *(one.span or ()))]
    plots = [
        Plot(kind, label, "", rows[kind], [NO_CHANGE], log=True, covers=ends)
        for kind, label, ratios in kinds
        if ratios
    ]
    chart = Chart(
        "intervals",
        "choices",
        "What the model, the method and the selection rule are each worth",
        "Loss in the worst test environment, as a geometric mean over the real tables with its 95% "
        "interval; lower is better. The best method is picked by these test scores, which flatters "
        "it. A rule is judged where it had several trials to choose from; the oracle rule sees "
        "test rows, and weighted is from the unlabelled-target track.",
        plots,
    )
    sentences = [f"{kind}. {label}: {_figures(ratios)}." for kind, label, ratios in kinds if ratios]
    if not rules:
        sentences.append("No method has several trials here, so the rules cannot be compared.")
    return [*sentences, chart] if plots else [*sentences]


def _best_and_median(ranking: Ranking) -> Iterator[tuple[str, Ratio]]:
    """Of the methods that apply to most of the tables, so that their ratios compare."""
    ratios = ranking.on_same_model()
    usual = [p for p in ratios if ratios[p].tables >= 0.75 * ranking.n_tables]
    for model, own in grouped(usual, lambda pairing: pairing.model).items():
        order = sorted(own, key=lambda pairing: ratios[pairing].mean)
        yield f"{model}, best ({order[0].label})", ratios[order[0]]
        if len(order) > 2:
            yield f"{model}, median", ratios[order[len(order) // 2]]


def _figures(ratios: Mapping[str, Ratio]) -> str:
    return "; ".join(
        f"{name} {figure(ratio.mean, 2)}"
        + (f", {_VERDICTS.get(ratio.verdict, ratio.verdict)}" if ratio.verdict else "")
        for name, ratio in ratios.items()
    )

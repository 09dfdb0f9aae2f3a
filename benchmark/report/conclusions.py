"""What the results show, in plain sentences. Every figure and every verdict is from the records."""

import math
from collections.abc import Sequence

from covshift.benchmark.analysis.labels import RSW_METHODS
from covshift.benchmark.analysis.ranking import OUTSIDE_REFERENCE, Pairing, Ranking
from covshift.benchmark.analysis.ratios import Ratio
from covshift.benchmark.analysis.standings import Track
from covshift.benchmark.analysis.statistics import UNTESTED
from covshift.benchmark.metrics import METRICS
from covshift.benchmark.report.document import figure
from covshift.benchmark.report.layout import listed
from covshift.common.messages import counted

_MEANINGS = {
    "win": "a significant gain",
    "loss": "a significant loss",
    "tie": "which is not significant",
    UNTESTED: "which is too few to test",
}


def best_on_tables(ranking: Ranking, where: str = "real tables") -> str:
    """The leader, and whether it beats ERM and CatBoost."""
    best, erm = ranking.field[0], ranking.reference
    opening = f"On {ranking.n_tables} {where}, the best is {_introduced(best)}."
    if best == erm:
        second = ranking.field[1]
        sentences = [opening, f"Next is {_introduced(second)}."]
        best = second
    else:
        sentences = [opening]
    suits = ", ERM's best model" if len(ranking.erms) > 1 else ""
    ratio = ranking.ratios[best]
    times = _times(ratio, erm.name + suits)
    sentences.append(f"Its loss in the worst test environment is {times}: {_outcome(ratio)}.")
    outside = ranking.best(OUTSIDE_REFERENCE)
    if outside and outside != best:
        ratio = ranking.against(outside)[best]
        sentences.append(f"It is {_times(ratio, f'default {outside.name}')}: {_outcome(ratio)}.")
    return " ".join(sentences)


def on_same_model(ranking: Ranking) -> list[str]:
    """Whether any method beats ERM when both have the same model."""
    ratios = ranking.on_same_model()
    if not ratios:
        return []
    names = {
        verdict: [pairing.name for pairing, ratio in ratios.items() if ratio.verdict == verdict]
        for verdict in _MEANINGS
    }
    pairings = f"{counted(len(ratios), 'pairing')} of a method and a model"
    opening = f"Against ERM on the same model, of {pairings}"
    if len(names[UNTESTED]) == len(ratios):
        return [f"{opening}, none has enough tables for a test."]
    winners = f" ({listed(names['win'], limit=5)})" if names["win"] else ""
    untested = len(names[UNTESTED])
    return [
        f"{opening}, {_are(len(names['win']))} significantly better{winners} and "
        f"{_are(len(names['loss']))} significantly worse."
        + (f" For {untested}, the tables are too few to test." if untested else "")
    ]


def rsw_on_tables(ranking: Ranking) -> list[str]:
    rsw = ranking.best(*RSW_METHODS)
    if rsw is None:
        return []
    text = (
        f"On the real tables RSW does best as {rsw.name}, in place {ranking.field.index(rsw) + 1} "
        f"of {len(ranking.field)}."
    )
    if ratio := ranking.on_same_model().get(rsw):
        text += f" Its loss is {_times(ratio, 'ERM on the same model')}: {_outcome(ratio)}."
    return [text]


def best_on_track(track: Track) -> str:
    """A sentence without its opening words, such as "With the linear model,"."""
    order = track.ordered(track.field)
    if len(order) < 2:
        return "there are no two methods with complete results to compare."
    text = f"the best is {_standing(track, order[0])}."
    methods = [method for method in order if track.methods[method][0].role == "method"]
    if order[0] == "erm":
        text += f" Next is {_standing(track, order[1])}."
    elif methods and methods[0] != order[0]:
        text += f" The best method is {_standing(track, methods[0])}."
    return text


def rsw_on_track(track: Track) -> str | None:
    """Like `best_on_track`. It is None where RSW is not ranked against ERM."""
    order = track.ordered(track.field)
    rsw = next((method for method in order if method in RSW_METHODS), None)
    if rsw is None or math.isnan(track.ratio(rsw)):
        return None
    text = f"RSW does best as {_standing(track, rsw)}."
    if "constant" in order[: order.index(rsw)]:
        text += f" Predicting a constant does better, at {figure(track.ratio('constant'), 2)}."
    return text


def of_tracks(tracks: Sequence[Track]) -> list[str]:
    """A paragraph for each track of one run."""
    paragraphs = []
    for track in tracks:
        opening = f"With the {track.model} model and the {track.rule} rule,"
        best, rsw = best_on_track(track), rsw_on_track(track)
        # RSW gets a sentence of its own unless the first has given its figures.
        named = any(track.methods[m][0].label in best for m in RSW_METHODS if m in track.methods)
        paragraphs.append(f"{opening} {best} {rsw}" if rsw and not named else f"{opening} {best}")
    return paragraphs


def error_name(track: Track) -> str:
    """What `Track.ratio` is a ratio of."""
    metrics = {task.metric for task in track.tasks.values()}
    metric = METRICS[next(iter(metrics))]
    if metrics == {"accuracy"}:
        return "error rate"
    return metric.label if len(metrics) == 1 and not metric.higher_is_better else "error"


def _standing(track: Track, method: str) -> str:
    summaries, ratio = track.methods[method], track.ratio(method)
    text = summaries[0].label + (", a control" if summaries[0].role == "control" else "")
    if method == "erm":
        return text
    if math.isnan(ratio):
        return f"{text}, with a mean rank of {figure(track.mean_rank(method), 1)}"
    text += f", with {figure(ratio, 2)} times ERM's worst-case {error_name(track)}"
    tally = track.tally(method)
    tested = tally.total() - tally[UNTESTED]
    facts = [
        f"significantly better on {tally['win']} of {counted(tested, 'task')} and worse on "
        f"{tally['loss']}"
        if tested
        else "too few seeds to test"
    ]
    if tested and tally[UNTESTED]:
        facts.append(f"too few seeds to test on {tally[UNTESTED]} more")
    collapsed, fits = (sum(getattr(one, n) for one in summaries) for n in ("collapsed", "seeds"))
    if collapsed:
        facts.append(f"{collapsed} of its {counted(fits, 'fit')} collapsed to a near-constant")
    return f"{text} ({'; '.join(facts)})"


def _introduced(pairing: Pairing) -> str:
    return pairing.name + (", a control" if pairing.role == "control" else "")


def _times(ratio: Ratio, reference: str) -> str:
    interval = f" (95% interval {figure(ratio.low, 2)} to {figure(ratio.high, 2)})"
    return f"{figure(ratio.mean, 2)} times that of {reference}" + (
        interval if ratio.tables > 1 else ""
    )


def _outcome(ratio: Ratio) -> str:
    counts = f"lower on {counted(ratio.wins, 'table')} and higher on {ratio.losses}"
    return f"{counts}, {_MEANINGS[ratio.verdict]}"


def _are(count: int) -> str:
    return {0: "none is", 1: "1 is"}.get(count, f"{count} are")

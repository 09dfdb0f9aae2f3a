"""What the results show, in plain sentences. Every figure and every verdict is from the records."""

import math
from collections.abc import Sequence

from covshift.benchmark.analysis.labels import RSW_METHODS
from covshift.benchmark.analysis.ranking import OUTSIDE_REFERENCE, Ranking
from covshift.benchmark.analysis.ratios import Ratio
from covshift.benchmark.analysis.standings import Track
from covshift.benchmark.analysis.statistics import UNTESTED
from covshift.benchmark.metrics import METRICS
from covshift.benchmark.report.document import figure
from covshift.common.messages import counted, first_few

VERDICTS = {
    "win": "a significant gain",
    "loss": "a significant loss",
    "tie": "not significant",
    UNTESTED: "too few tables to test",
}


def best_on_tables(ranking: Ranking, where: str = "real tables") -> str:
    """The leader, and whether it beats ERM and CatBoost."""
    best, erm = ranking.field[0], ranking.reference
    sentences = [f"On {ranking.n_tables} {where}, the best is {_introduced(best.name, best.role)}."]
    if best == erm:
        best = ranking.field[1]
        sentences.append(f"Next is {_introduced(best.name, best.role)}.")
    rival = f"ERM on its best model, {erm.model}" if len(ranking.erms) > 1 else erm.name
    ratios = [ranking.ratios[best]]
    sentences.append(f"Its loss in the worst test environment is {_compared(ratios[0], rival)}.")
    outside = ranking.best(OUTSIDE_REFERENCE)
    if outside and outside != best:
        ratios.append(ranking.against(outside)[best])
        sentences.append(f"It is {_compared(ratios[1], f'default {outside.name}')}.")
    if any(ratio.verdict == "tie" and ratio.high < 1 for ratio in ratios):
        sentences.append(
            f"The tests allow for comparing {len(ranking.field)} pairings of a method and a model "
            "at once, and the intervals do not."
        )
    return " ".join(sentences)


def on_same_model(ranking: Ranking) -> list[str]:
    """Whether any method beats ERM when both have the same model."""
    ratios = ranking.on_same_model()
    if not ratios:
        return []
    wins, losses, untested = (
        [pairing.name for pairing, ratio in ratios.items() if ratio.verdict == verdict]
        for verdict in ("win", "loss", UNTESTED)
    )
    opening = f"Of {counted(len(ratios), 'pairing')} of a robust method and a model,"
    if len(untested) == len(ratios):
        return [f"{opening} none has enough tables for a test against ERM on the same model."]
    text = (
        f"{opening} {_are(len(wins))} significantly better than ERM on the same model"
        f"{f' ({first_few(wins, 5)})' if wins else ''}, and {_are(len(losses))} significantly "
        "worse."
    )
    return [f"{text} For {len(untested)}, the tables are too few to test." if untested else text]


def rsw_on_tables(ranking: Ranking) -> list[str]:
    rsw = ranking.best(*RSW_METHODS)
    if rsw is None:
        return []
    place = f"{ranking.field.index(rsw) + 1} of {len(ranking.field)}"
    text = f"On the real tables, RSW at its best ({rsw.name}) takes place {place}."
    if ratio := ranking.on_same_model().get(rsw):
        text += f" Its loss is {_compared(ratio, 'ERM on the same model')}."
    return [text]


def best_on_track(track: Track) -> str:
    """Sentences to follow opening words such as "With the linear model,"."""
    order = track.ordered(track.field)
    if len(order) < 2:
        return "there are no two methods with complete results to compare."
    first, *others = (_standing(track, method) for method in _leaders(track))
    joint = "Next is" if order[0] == "erm" else "The best method is"
    sentences = [f"the best is {first}", *(f"{joint} {other}" for other in others)]
    # The best ratio can rest on a few tasks, while a smaller gain holds on all.
    wins = {method: track.tally(method)["win"] for method in order}
    steadiest = max(
        (method for method in order if track.methods[method][0].role == "method"),
        key=wins.__getitem__,
        default=order[0],
    )
    if wins[steadiest] > wins[_leaders(track)[-1]] and steadiest not in _leaders(track):
        sentences.append(f"The method that wins most often is {_standing(track, steadiest)}")
    return " ".join(sentences)


def rsw_on_track(track: Track) -> str | None:
    """Like `best_on_track`. It is None where RSW is not ranked."""
    rsw = _best_rsw(track)
    return rsw and f"the best form of RSW is {_standing(track, rsw)}"


def of_track(track: Track) -> str:
    """A paragraph on one model class of one run."""
    text = f"With the {track.model} model and the {track.rule} rule, {best_on_track(track)}"
    rsw = _best_rsw(track)
    if rsw is None or rsw in _leaders(track):
        return text
    return f"{text} The best form of RSW is {_standing(track, rsw)}"


def error_name(track: Track) -> str:
    """What `Track.ratio` is a ratio of."""
    first, *others = dict.fromkeys(task.metric for task in track.tasks.values())
    if others:
        return "error"
    if first == "accuracy":
        return "error rate"
    return "error" if METRICS[first].higher_is_better else METRICS[first].label


def _best_rsw(track: Track) -> str | None:
    return next((method for method in track.ordered(track.field) if method in RSW_METHODS), None)


def _leaders(track: Track) -> Sequence[str]:
    """The best, and where that is ERM or a control, also the best that makes a claim."""
    best, *others = track.ordered(track.field)
    if best == "erm":
        return [best, *others[:1]]
    methods = (method for method in (best, *others) if track.methods[method][0].role == "method")
    return list(dict.fromkeys([best, next(methods, best)]))


def _standing(track: Track, method: str) -> str:
    """The method's name, its figures and a full stop."""
    summaries, ratio = track.methods[method], track.ratio(method)
    name = _introduced(summaries[0].label, summaries[0].role)
    if method == "erm":
        return f"{name}."
    if math.isnan(ratio):
        return f"{name}, with a mean rank of {figure(track.mean_rank(method), 1)}."
    text = f"{name}, with {figure(ratio, 2)} times ERM's worst-case {error_name(track)}"
    tally = track.tally(method)
    tested = tally.total() - tally[UNTESTED]
    outcomes = [
        f"{word} on {tally[verdict]}"
        for verdict, word in (("win", "better"), ("loss", "worse"))
        if tally[verdict]
    ]
    if outcomes and len(track.tasks) == 1:
        text += f": {VERDICTS['win' if tally['win'] else 'loss']}"
    elif outcomes:
        text += f": significantly {' and '.join(outcomes)} of {counted(tested, 'task')}"
    else:
        text += ": no significant difference" if tested else ": too few seeds to test"
    if tested and tally[UNTESTED]:
        text += f", with too few seeds to test on {counted(tally[UNTESTED], 'task')}"
    if collapsed := sum(summary.collapsed for summary in summaries):
        fits = counted(sum(summary.seeds for summary in summaries), "fit")
        text += f". Of its {fits}, {collapsed} collapsed to a near-constant prediction"
    return f"{text}."


def _introduced(name: str, role: str) -> str:
    return name + (" (a control)" if role == "control" else "")


def _compared(ratio: Ratio, reference: str) -> str:
    interval = f"95% interval {figure(ratio.low, 2)} to {figure(ratio.high, 2)}; "
    return (
        f"{figure(ratio.mean, 2)} times that of {reference} ({interval if ratio.tables > 1 else ''}"
        f"better on {counted(ratio.wins, 'table')}, worse on {ratio.losses}; "
        f"{VERDICTS[ratio.verdict]})"
    )


def _are(count: int) -> str:
    return {0: "none is", 1: "1 is"}.get(count, f"{count} are")

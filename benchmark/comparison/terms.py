"""What the words of a comparison's page mean, for a reader who is new to the field."""

from covshift.benchmark.comparison.experiment import Experiment
from covshift.benchmark.comparison.lineup import Candidate
from covshift.benchmark.comparison.performance import SHOWN_FOR_CLASSES
from covshift.benchmark.metrics import METRICS
from covshift.benchmark.report.document import ReportTable

MODELS = {
    "linear": "a linear model",
    "mlp": "a small neural network",
    "trees": "gradient-boosted decision trees",
}
METHODS = {
    "erm": "Ordinary training, which makes no allowance for a shift.",
    "stack": "A weighted blend of linear models, decision trees and neural networks.",
    "groupdro": "Training that gives most weight to the environments with the highest loss.",
    "ridge": "A linear model with a penalty on large coefficients.",
    "constant": "The same prediction for every row, whatever its features.",
}
SCORES = {
    "rmse": "the root of the mean squared error: the size of a typical error, in the units of "
    "the target",
    "mse": "the mean squared error, in the squared units of the target",
    "log_loss": "the mean of minus the logarithm of the probability given to the true class; 0 is "
    "perfect, and a confident mistake costs much",
    "accuracy": "the share of rows whose class is predicted rightly",
    "balanced_accuracy": "the share of rows that are predicted rightly, averaged over the classes",
    "auc": "how often a row of a class is ranked above a row of another class; 0.5 is guessing, "
    "and 1 is perfect",
}
WORDS = {
    "environment": "A group of rows from one setting, such as a site, a period or a file.",
    "shift": "A difference between the rows that a model learned from and those that it meets.",
    "feature, input": "A column from which the target is predicted.",
    "ERM": "Empirical risk minimisation, which is ordinary training.",
    "loss": "A measure of error, for which lower is better.",
    "fold": "One round of the test, with its own training and test environments.",
    "validation rows": "Rows of the training environments that are kept out of training. They "
    "choose each method's settings, and show its error where nothing has shifted.",
    "seed": "One repetition of the training, with other random choices.",
    "standard error": "How far a figure would typically move on another sample of rows.",
    "P(x)": "The distribution of the inputs. A change in it is called covariate shift.",
    "P(y|x)": "The distribution of the target for given inputs. A change in it is concept shift.",
    "DISDE": "Distribution shift decomposition (Cai, Namkoong and Yadlowsky, 2023), which splits "
    "a rise in loss into a part from P(x) and a part from P(y|x).",
}
CLASS_WORDS = {"log odds": "The logarithm of p / (1 - p), where p is a class's probability."}


def describe_candidate(candidate: Candidate) -> str:
    """Whole sentences that say what a method does, and with which model."""
    text = METHODS.get(candidate.method) or candidate.description
    if candidate.own_model:
        return text
    return f"{text} Its model is {MODELS.get(candidate.model, candidate.model)}.".strip()


def methods_glossary(experiment: Experiment) -> ReportTable:
    rows = [(one.name, describe_candidate(one)) for one in experiment.candidates]
    return ReportTable.of("The methods", ["Method (model)", "What it is"], rows)


def words_glossary(experiment: Experiment) -> ReportTable:
    classes = bool(experiment.table.schema.classes)
    shown = dict.fromkeys([experiment.metric, *(SHOWN_FOR_CLASSES if classes else ())])
    scores = {METRICS[name].label: f"{capitalised(SCORES[name])}." for name in shown}
    words = WORDS | scores | (CLASS_WORDS if classes else {})
    return ReportTable.of("Other words", ["Word", "Meaning"], words.items())


def capitalised(text: str) -> str:
    """Unlike `str.capitalize`, it leaves RMSE as it is."""
    return text[0].upper() + text[1:]

"""What the words of a comparison's page mean, for a reader who is new to the field."""

from covshift.benchmark.comparison.experiment import Experiment
from covshift.benchmark.comparison.lineup import Candidate
from covshift.benchmark.comparison.performance import SHOWN_FOR_CLASSES
from covshift.benchmark.metrics import METRICS

MODELS = {
    "linear": "a linear model",
    "mlp": "a small neural network",
    "trees": "gradient-boosted decision trees",
}
METHODS = {
    "erm": "ordinary training, which makes no allowance for a shift",
    "stack": "a weighted blend of linear models, decision trees and neural networks",
    "groupdro": "training that gives most weight to the environments with the highest loss",
    "ridge": "a linear model with a penalty on large coefficients",
    "constant": "the same prediction for every row, whatever its features",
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
WORDS = [
    "An environment is a group of rows from one setting, such as a site, a period or a file. A "
    "shift is a difference between the rows that a model learned from and those that it meets.",
    "The target is the column to predict, and the features, or inputs, are the columns from which "
    "it is predicted. P(x) stands for the distribution of the inputs, and a change in it is called "
    "covariate shift. P(y|x) stands for the distribution of the target for given inputs.",
    "DISDE is the distribution shift decomposition of Cai, Namkoong and Yadlowsky (2023). It "
    "splits a rise in error into a part from P(x) and a part from P(y|x).",
    "ERM is short for empirical risk minimisation, which is ordinary training. A loss is a measure "
    "of error, for which lower is better.",
    "A fold is one round of the test, with its own training and test environments. A seed is one "
    "repetition of the training, with other random choices.",
    "Validation rows are rows of the training environments that are kept out of training. They "
    "choose each method's settings, and show its error where nothing has shifted.",
    "A standard error says how far a figure would typically move on another sample of rows.",
]
LOG_ODDS = "The log odds of a class are the logarithm of p / (1 - p), where p is its probability."


def describe_candidate(candidate: Candidate) -> str:
    """What a method does, and with which model. Other methods speak through their docstrings."""
    name, model = candidate.name, MODELS.get(candidate.model, candidate.model)
    text = f"{name}: {candidate.description or 'This method has no description.'}"
    if candidate.method in METHODS:
        text = f"{name} is {METHODS[candidate.method]}."
    return text if candidate.own_model else f"{text} It uses {model}."


def describe_metric(metric: str) -> str:
    return f"The {METRICS[metric].label} is {SCORES[metric]}."


def describe_words(experiment: Experiment) -> list[str]:
    classes = experiment.table.schema.classes
    metrics = dict.fromkeys([experiment.metric, *(SHOWN_FOR_CLASSES if classes else ())])
    return [*WORDS, *map(describe_metric, metrics), *([LOG_ODDS] if classes else [])]

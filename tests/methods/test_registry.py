import pytest

from covshift.methods import LogUniform, Method, Tuned, fingerprint, get_method, registry, tune
from covshift.methods.check import check_method

PLUG_IN = '''
from covshift.methods import Method

class MyMethod(Method):
    """Doubles the risk."""

    def objective(self, step):
        return 2 * step.risk  # twice
'''


def load(tmp_path, text, suffix=":MyMethod"):
    (path := tmp_path / "my é file.py").write_text(text, "utf-8")
    return get_method(f"{path}{suffix}")


def test_a_fingerprint_follows_code_and_ignores_prose(tmp_path):
    original = fingerprint(load(tmp_path, PLUG_IN))
    assert (
        fingerprint(load(tmp_path, PLUG_IN.replace("twice", "").replace("Doubles", "2")))
        == original
    )
    assert fingerprint(load(tmp_path, PLUG_IN.replace("2 *", "3 *"))) != original


@pytest.mark.parametrize(
    ("name", "constant"),
    [
        ("svi", "baselines.dwr.SCHEDULE"),
        ("rsw-mip", "methods.rsw.gated.FULL_BATCH_ROWS"),
        ("rsw-irm", "methods.rsw.weightings.GAIN"),
        ("hrm", "methods.rsw.gated.FULL_BATCH_ROWS"),
        ("blanket", "methods.blanket.committee.MEMBERS"),
    ],
)
def test_a_fingerprint_covers_the_code_that_a_method_builds_on(name, constant, monkeypatch):
    before = [fingerprint(get_method(each)) for each in (name, "erm")]
    monkeypatch.setattr(f"covshift.{constant}", 12345)
    assert fingerprint(get_method(name)) != before[0]
    assert fingerprint(get_method("erm")) == before[1]


def test_a_file_with_one_method_needs_no_class_name(tmp_path):
    assert load(tmp_path, PLUG_IN, suffix="").name == "my-method"


@pytest.mark.parametrize(
    ("text", "suffix", "message"),
    [
        (PLUG_IN, ":MyMetod", "did you mean 'MyMethod'"),
        ("1 +", ":A", "SyntaxError"),
        ("A = 1", ":A", "neither"),
    ],
)
def test_a_bad_plug_in_is_named(tmp_path, text, suffix, message):
    with pytest.raises(ValueError, match=message):
        load(tmp_path, text, suffix)


def test_another_package_registers_through_an_entry_point(tmp_path, monkeypatch):
    (tmp_path / "elsewhere.py").write_text(PLUG_IN)
    (info := tmp_path / "elsewhere-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: elsewhere\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[covshift.methods]\nanything = elsewhere\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert {"my-method", "erm"} <= set(registry._registered.__wrapped__())


class Inert(Method):
    strength: Tuned = tune(1.0, LogUniform(0.1, 10))


class Misspelt(Method):
    def objectve(self, step):
        return step.risks.amax(-1)


class Unseeded(Method):
    def weights(self, population):
        return population.weight.clone().uniform_()


class Leaky(Method):
    strength: Tuned = tune(1.0, LogUniform(0.1, 1e3))

    def objective(self, step):
        return step.risk + self.strength.max() * step.outputs.square().mean((2, 3))


@pytest.mark.parametrize(
    ("method", "fault"),
    [
        (Inert, "strength has an effect"),
        (Misspelt, "differs from ERM"),
        (Unseeded, "repeats itself"),
        (Leaky, "ignores its companions"),
    ],
)
def test_check_finds_faults(method, fault):
    failed = {finding.name for finding in check_method(method(steps=130)) if not finding.passed}
    assert f"linear regression: {fault}" in failed


def test_check_names_the_line_that_raised(tmp_path):
    findings = check_method(load(tmp_path, PLUG_IN.replace("step.risk", "step.rsik")))
    assert "'rsik' (my é file.py, line 8)" in findings[1].detail

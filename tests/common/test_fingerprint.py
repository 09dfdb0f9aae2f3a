"""A fingerprint changes with all the code that decides a result, and with nothing else."""

import subprocess
import sys

import pytest

from covshift.common import plugins
from covshift.common.fingerprint import fingerprint

HELPER = """
import numpy as np

POWER = 2
TABLE = np.arange(3)

def inner(x):
    return x ** POWER + TABLE.sum()

class Scaler:
    def __call__(self, x, by=3):
        return by * x

def penalty(x):
    '''A docstring.'''
    return Scaler()(inner(x))  # a comment

def unused():
    return 7
"""
USES = {
    "from": "from aid import penalty\nclass Mine:\n    def f(self, x):\n        return penalty(x)",
    "module": "import aid\nclass Mine:\n    def f(self, x):\n        return aid.penalty(x)",
    "late": "class Mine:\n    def f(self, x):\n        import aid\n        return aid.penalty(x)",
    "static": "import aid\nclass Mine:\n    f = staticmethod(aid.penalty)",
    "closure": "import aid\ndef wrap(g):\n    return lambda s, x: g(x)\n"
    "class Mine:\n    f = wrap(aid.penalty)",
    "partial": "import aid, functools\nclass Mine:\n    f = functools.partial(aid.penalty)",
}
EDITS = [("= 2", "= 4"), ("arange(3)", "arange(4)"), ("by=3", "by=5"), ("by * x", "by + x")]
COSMETIC = [("A docstring.", "Another."), ("# a comment", "\n\n"), ("return 7", "return 8")]


def load(folder, helper, use, helper_name="aid"):
    folder.mkdir(exist_ok=True)
    (folder / f"{helper_name}.py").write_text(helper)
    (folder / "mine.py").write_text(use.replace("aid", helper_name))
    return plugins.load(f"{folder}/mine.py:Mine")


@pytest.mark.parametrize("use", USES.values(), ids=USES)
def test_an_edited_helper_counts_and_prose_does_not(use, tmp_path):
    original = fingerprint(load(tmp_path, HELPER, use))
    for edits, changes in ((EDITS, True), (COSMETIC, False)):
        for edit in edits:
            edited = load(tmp_path, HELPER.replace(*edit), use)
            assert (fingerprint(edited) != original) == changes, edit
    assert load(tmp_path, HELPER.replace("= 2", "= 3"), use)().f(2) == 33


@pytest.mark.parametrize("use", USES.values(), ids=USES)
def test_a_moved_or_renamed_module_does_not_count(use, tmp_path):
    here = fingerprint(load(tmp_path / "here", HELPER, use))
    assert fingerprint(load(tmp_path / "there é", HELPER, use, "assistant")) == here


def test_a_notebooks_helper_counts():
    def run(helper):
        cells = {"__name__": "__main__"}
        exec(helper, cells)
        exec("class Mine:\n    def f(self, x):\n        return [penalty(v) for v in x]", cells)
        return fingerprint(cells["Mine"])

    assert run(HELPER) == run(HELPER) != run(HELPER.replace("= 2", "= 4"))


def test_another_process_gives_the_same_fingerprint(tmp_path):
    use = "import aid\nclass Mine:\n    kinds = {'a', 'b', 'c'}\n    f = aid.Scaler(), object()"
    script = (
        "import sys; from covshift.common import fingerprint, plugins;"
        "print(fingerprint.fingerprint(plugins.load(sys.argv[1])))"
    )
    expected = fingerprint(load(tmp_path, HELPER, use))
    command = [sys.executable, "-c", script, f"{tmp_path}/mine.py:Mine"]
    assert subprocess.check_output(command, text=True).strip() == expected

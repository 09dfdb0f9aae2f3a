import pickle
import subprocess
import sys

import pytest

from covshift.common import plugins


def write(folder, value):
    folder.mkdir()
    (folder / "aid.py").write_text(f"VALUE = {value}")
    (folder / "mine.py").write_text("import aid\nclass Mine:\n    value = aid.VALUE")
    return f"{folder}/mine.py:Mine"


def test_each_file_imports_the_file_beside_it(tmp_path):
    specs = [write(tmp_path / name, value) for name, value in (("a", 1), ("b", 2))]
    assert [plugins.load(spec).value for spec in specs * 2] == [1, 2, 1, 2]


def test_a_pickle_loads_in_a_new_process(tmp_path):
    content = pickle.dumps(plugins.load(write(tmp_path / "my files é", 5))())
    script = "import pickle, sys; print(pickle.load(sys.stdin.buffer).value)"
    assert subprocess.check_output([sys.executable, "-c", script], input=content).strip() == b"5"


@pytest.mark.parametrize("spec", ["mine.py", "mine.py:Mine", "../x/mine.py:Mine"])
def test_a_relative_file_is_anchored(spec, tmp_path):
    anchored = plugins.anchored(spec, tmp_path / "x")
    assert anchored.partition(".py")[0] == str(tmp_path / "x" / "mine")
    assert plugins.anchored("package.module:Mine", tmp_path) == "package.module:Mine"


def test_an_error_names_the_users_file_and_line(tmp_path):
    spec = write(tmp_path / "a", "1\nOTHER = 1 / 0")
    with pytest.raises(ValueError, match=r"ZeroDivisionError.*\(aid.py, line 2\)"):
        plugins.load(spec)

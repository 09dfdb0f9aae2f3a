import pytest

from covshift.benchmark.speed.measure import command

pytest.importorskip("resource")


def test_a_commands_memory_is_its_own_and_not_the_benchmarks():
    held = b"x" * 300_000_000
    assert 0 < command("--help").gigabytes * 1e9 < len(held)


def test_a_failed_command_is_never_timed():
    with pytest.raises(RuntimeError, match="did you mean 'table1'"):
        command("run", "tabel1")

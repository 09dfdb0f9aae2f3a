import pytest
import torch
from threadpoolctl import threadpool_limits


@pytest.fixture(autouse=True, scope="session")
def one_thread():
    """The tests' matrices are tiny, and on a busy machine threads only wait for each other."""
    torch.set_num_threads(1)
    threadpool_limits(1)


@pytest.fixture
def brief_stack(monkeypatch):
    """Shorten the training of `stack` where the default line-up of `compare` brings it in."""
    from covshift.methods.stack import learners, method

    monkeypatch.setattr(
        method, "base_learners", lambda sample, _: learners.base_learners(sample, 20)
    )

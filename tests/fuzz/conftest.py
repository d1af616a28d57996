"""`make fuzz` runs the files fuzz_*.py, which `make test` does not collect."""

import resource
import signal
from contextlib import contextmanager

import pytest
from hypothesis import HealthCheck, Phase, settings

_MOST_BYTES = 4 * 2**30
_MOST_CPU_SECONDS = 10


def pytest_addoption(parser):
    parser.addoption("--effort", type=float, default=1, help="multiplies the number of inputs that are tried")


@pytest.fixture(scope="session")
def attempts(request):
    """The settings for about this many inputs. Shrinking would take longer than the search."""
    return lambda count: settings(
        max_examples=max(1, round(count * request.config.getoption("--effort"))),
        deadline=None,
        database=None,
        print_blob=True,
        phases=[Phase.explicit, Phase.generate],
        suppress_health_check=list(HealthCheck),
    )


class Stuck(BaseException):
    """No parser catches this."""


@pytest.fixture(scope="session")
def refusal_or_result():
    """A context that may raise only the given error, with a short message, in bounded time and memory."""

    def stop(*_):
        raise Stuck

    @contextmanager
    def check(allowed):
        signal.setitimer(signal.ITIMER_PROF, _MOST_CPU_SECONDS)
        try:
            yield
        except allowed as error:
            assert not isinstance(error.__cause__, MemoryError)
            assert 0 < len(str(error)) < 20_000
        except Stuck as error:
            raise AssertionError(f"no answer in {_MOST_CPU_SECONDS} s") from error
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)

    signal.signal(signal.SIGPROF, stop)
    resource.setrlimit(resource.RLIMIT_DATA, (_MOST_BYTES, _MOST_BYTES))
    return check

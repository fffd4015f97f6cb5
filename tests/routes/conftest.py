import functools

import pytest

pytest.register_assert_rewrite("routes.checks")

from routes import writers  # noqa: E402
from routes.recording import record  # noqa: E402


@pytest.fixture(scope="session")
def write(tmp_path_factory):
    """Writes the recording in a layout, `writers.apart` or `writers.joined`, and a format. Each is written once."""
    spans = record()
    return functools.cache(lambda layout, name: layout(name, spans, tmp_path_factory.mktemp("files")))


@pytest.fixture(params=writers.FORMATS)
def format_name(request):
    return request.param


@pytest.fixture
def apart(write, format_name):
    return write(writers.apart, format_name)


@pytest.fixture
def joined(write, format_name):
    return write(writers.joined, format_name)


@pytest.fixture
def seed(request):
    """Each test and format has its own cases, and the same ones in every run."""
    return request.node.name

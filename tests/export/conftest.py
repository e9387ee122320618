import pytest

from anr.export import plugins
from tests.export.hosts import SMALL_PLAN


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """A folder with both plugins and dfn3. Tests must leave it as it is."""
    folder = tmp_path_factory.mktemp("plugins")
    plugins.install(plugins.Places.of(folder), None, microphone=False)
    return folder


@pytest.fixture
def scratch(tmp_path):
    """The places of plugins that run a tiny network, and that a test may damage."""
    places = plugins.Places.of(tmp_path / "plugins")
    plugins.install(places, SMALL_PLAN, microphone=False)
    return places

import pytest

from anr.export import plugins
from tests.export.hosts import SMALL_PLAN


@pytest.fixture
def scratch(tmp_path):
    """The places of plugins that run a tiny network, and that a test may damage."""
    places = plugins.Places.of(tmp_path / "plugins")
    plugins.install(places, SMALL_PLAN, microphone=False)
    return places

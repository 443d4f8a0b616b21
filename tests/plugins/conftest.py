from importlib.util import find_spec

import pytest


@pytest.fixture(autouse=True)
def _needs_packages(request):
    """Skips test by test, so that --no-skips counts them."""
    for name in request.module.NEEDS:
        if not find_spec(name):
            pytest.skip(f"needs {name}: run make test-plugins")

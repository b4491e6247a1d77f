import os

import pytest

# ./dev sets this when the package index answers a request for libtpu with 403 Forbidden.
LIBTPU_WITHHELD = bool(os.environ.get("ABLATE_LIBTPU_WITHHELD"))
needs_libtpu = pytest.mark.skipif(LIBTPU_WITHHELD, reason="the package index withholds libtpu")


def give_up(message):
    """For a test that lacks what it needs: a skip on a user's machine, but never in CI."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(message)

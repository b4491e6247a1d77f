import os

import pytest


def give_up(message):
    """For a test that lacks what it needs: a skip on a user's machine, but never in CI."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(message)

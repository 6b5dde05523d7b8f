"""Skips for what a machine lacks. Under CI=true everything is installed, so there a missing part fails."""

import os

import pytest


def need(found, what):
    if not found:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {what}")
    return found

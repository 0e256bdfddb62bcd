"""tests/real_clients has the provider inside Hermes."""

import importlib

import pytest


def test_outside_hermes_the_provider_says_what_to_install():
    with pytest.raises(ImportError, match="Install `hermes-agent`"):
        importlib.import_module("backstory.integrations.hermes")

import pytest
from hypothesis import settings

from tests.support import free_port, mosquitto

# Seeded, and with no deadline because a first example may compile.
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")


@pytest.fixture
def broker_port(tmp_path):
    port = free_port()
    with mosquitto(tmp_path, port):
        yield port

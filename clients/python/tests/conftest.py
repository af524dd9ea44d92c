import pytest
from nodes import Node

import fahao


@pytest.fixture
def start_node(tmp_path):
    started = []

    def start(*flags, **options):
        started.append(Node(tmp_path, *flags, **options))
        return started[-1]

    yield start
    for node in started:
        node.kill()


@pytest.fixture
def node(start_node):
    return start_node()


@pytest.fixture(params=["connect", "open"])
def client(request, node):
    """The same generators, through a node and through its store."""
    with fahao.connect(node.address) if request.param == "connect" else fahao.open(node.store) as client:
        yield client

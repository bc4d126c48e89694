import pytest
from user import PROGRAM


@pytest.fixture
def chat(user):
    pytest.importorskip("termios")
    from terminal import Terminal

    terminals = []

    def start(*options, ready="/help", program=None, **terminal):
        terminals.append(Terminal([*(program or [*PROGRAM, *user.options]), *options], **terminal))
        terminals[-1].wait(ready)
        return terminals[-1]

    yield start
    for terminal in terminals:
        assert "Traceback" not in terminal.text
        terminal.close()

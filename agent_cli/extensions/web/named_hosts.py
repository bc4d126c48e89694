"""The hosts that the user or a search result has named. A page of any other takes a question."""

import re

from ...agent.checkout import Checkout
from ...agent.scope import Scope
from ...conversation.entries import User

# A host's name anywhere in a word: `docs.python.org` or `localhost`.
_HOST = re.compile(r"(?:[a-z0-9-]{1,63}\.)+[a-z0-9-]{1,63}|localhost", re.ASCII)


class NamedHosts:
    def __init__(self, checkout: Checkout) -> None:
        self._names: set[str] = set()

    def __contains__(self, host: str) -> bool:
        return host.removeprefix("www.") in self._names

    def add(self, host: str) -> None:
        self._names.add(host.removeprefix("www."))

    def add_all_in(self, text: str) -> None:
        for word in text.lower().split():
            for host in _HOST.findall(word[:2000]):
                self.add(host)


def note_request(scope: Scope, request: User) -> None:
    scope.checkout.state(NamedHosts).add_all_in(request.text)


def note_earlier_requests(scope: Scope) -> None:
    for request in scope.conversation.requests:
        note_request(scope, request)

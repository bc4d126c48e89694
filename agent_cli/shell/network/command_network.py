"""The network that a conversation's commands share: proxies, and ports opened either way."""

import contextlib
import socket
from collections.abc import Callable
from functools import partial

from ...core.events import Notice, Question, Sink
from ...core.i18n import _
from ..allowances import Allowances
from ..sandbox.confinement import Confinement
from .connections import Connections
from .hosts import Address
from .ports import carry, on_the_host
from .streams import Listener, bound_to

MAX_OFFERED = 4


class CommandNetwork:
    def __init__(self, confinement: Confinement, allowances: Allowances) -> None:
        self._confinement = confinement
        self._allowances = allowances
        self._proxies: dict[int, Connections] = {}  # all by their port in the sandbox
        self._to_the_host: dict[int, Listener] = {}
        self._from_the_host: dict[int, Listener] = {}
        self._answers: dict[int, bool] = {}

    def _sockets(self) -> Callable[[int], socket.socket] | None:
        """What makes sockets that commands can reach, if anything does."""
        namespaces = self._confinement.namespaces
        if namespaces:
            return namespaces.new_socket
        return socket.socket if self._confinement.sandbox.name == "seatbelt" else None

    @property
    def has_proxy(self) -> bool:
        return self._sockets() is not None

    def connect(self) -> Connections | None:
        """A new command's proxy."""
        new_socket = self._sockets()
        if new_socket is None:
            return None
        self._open_allowed_local_ports()
        connections = Connections(self._allowances, new_socket(socket.AF_INET))
        self._proxies[connections.listener.port] = connections
        return connections

    def disconnect(self, connections: Connections) -> None:
        """Closes an ended command's proxy, and gives its opened ports back to the host."""
        self._proxies.pop(connections.listener.port, None)
        connections.listener.close()
        for port in set(self._from_the_host) - self.listening():
            self._from_the_host.pop(port).close()

    def _open_allowed_local_ports(self) -> None:
        """Makes each allowed port of the host appear in the sandbox itself.

        The proxy cannot serve these, as programs pass it by for `localhost`.
        """
        namespaces = self._confinement.namespaces
        if not namespaces:
            return
        ports = {address.port for address in self._allowances.hosts.allowed() if address.is_local}
        if None in ports:  # every port is allowed
            opened_for_jobs = {listener.port for listener in self._from_the_host.values()}
            ports |= namespaces.listening_ports(on_the_host=True) - opened_for_jobs
        for port in filter(None, ports - set(self._to_the_host)):
            is_open = partial(self._allowances.allows_connection, Address("localhost", port))
            with contextlib.suppress(OSError):  # a job has the port
                inside = bound_to(namespaces.new_socket(), "127.0.0.1", port)
                self._to_the_host[port] = carry(inside, port, socket.socket, is_open)

    def listening(self) -> set[int]:
        """The ports that commands listen on."""
        namespaces = self._confinement.namespaces
        if not namespaces:
            return set()
        return namespaces.listening_ports() - {*self._proxies, *self._to_the_host}

    async def offer_ports(self, emit: Sink, again: bool) -> None:
        """Asks, once for each port, whether the user's browser may reach it."""
        approver = self._allowances.approver
        ports = sorted(self.listening())
        if again and not ports:
            emit(Notice(_("No job listens on a port inside the sandbox.")))
        for port in ports[:MAX_OFFERED]:
            is_agreed = self._answers.get(port)
            may_ask = again or port not in self._answers
            if approver and may_ask and not is_agreed:
                reason = _(
                    "A job listens on this port inside the sandbox."
                    " Programs on this machine could reach it."
                )
                decision = await approver(Question("port", f"localhost:{port}", reason))
                self._answers[port] = decision.allow
            if again and port in self._from_the_host:
                self._announce(emit, port)
        self.open_agreed_ports(emit)

    def open_agreed_ports(self, emit: Sink) -> None:
        namespaces = self._confinement.namespaces
        agreed = {port for port, yes in self._answers.items() if yes}
        if namespaces and agreed:
            for port in sorted(agreed & self.listening() - set(self._from_the_host)):
                self._from_the_host[port] = carry(
                    on_the_host(port), port, namespaces.new_socket, lambda: True
                )
                self._announce(emit, port)

    def _announce(self, emit: Sink, port: int) -> None:
        url = f"http://localhost:{self._from_the_host[port].port}"
        emit(Notice(_("Port {port} of the sandbox is open at {url}", port=port, url=url)))

    def close(self) -> None:
        for listeners in (self._to_the_host, self._from_the_host):
            while listeners:
                listeners.popitem()[1].close()
        while self._proxies:
            self._proxies.popitem()[1].listener.close()

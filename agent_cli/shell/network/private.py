"""Whether a host is on this machine or its private network."""

import re
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

# What VPN clients such as Clash answer for every name, so that they can route by the name.
_STAND_INS = ip_network("198.18.0.0/15")
# IPv6 addresses that end in the IPv4 address which is really reached: mapped, translated,
# compatible and NAT64.
_ENDING_IN_IPV4 = [
    ip_network(prefix) for prefix in ("::ffff:0:0/96", "::ffff:0:0:0/96", "::/96", "64:ff9b::/96")
]
_PROTOCOL_USE = ip_network("192.0.0.0/24")  # older Pythons take most of it for global
_LOCAL_DOMAINS = (".localhost", ".local", ".internal", ".home.arpa")
# A number as a resolver reads it, such as `127` or `0x7f`.
_NUMBER = re.compile(r"\d+|0x[\da-f]*")


def is_private(host: str) -> bool:
    """Judges an address, or a name as it is written.

    A VPN client's stand-in says nothing, and is not private.
    """
    address = _reached_address(host)
    if address is None:
        return _is_private_name(host.lower().removesuffix("."))
    if address in _STAND_INS:
        return False
    if isinstance(address, IPv6Address) and address.is_site_local:
        return True
    return (
        not address.is_global
        or address.is_multicast
        or address.is_reserved
        or address in _PROTOCOL_USE
    )


def is_stand_in(host: str) -> bool:
    address = _reached_address(host)
    return address is not None and address in _STAND_INS


def _reached_address(host: str) -> IPv4Address | IPv6Address | None:
    """The address, or the IPv4 address that it carries. None for a name."""
    try:
        address = ip_address(host.partition("%")[0])
    except ValueError:
        return None
    if isinstance(address, IPv4Address):
        return address
    if any(address in prefix for prefix in _ENDING_IN_IPV4):
        return IPv4Address(address.packed[-4:])
    return address.sixtofour or address


def _is_private_name(name: str) -> bool:
    """Whether no public host has this name.

    Behind a proxy or a VPN client, the name is all there is to judge.
    """
    _rest, dot, last = name.rpartition(".")
    # To a resolver, 2130706433 and 0x7f.1 are addresses.
    is_a_disguised_address = bool(_NUMBER.fullmatch(last))
    return not dot or name.endswith(_LOCAL_DOMAINS) or is_a_disguised_address

"""An HTTP client that treats proxy variables as people really set them."""

import os
import ssl
import urllib.request
from typing import Any
from urllib.parse import urlsplit

from ..core.errors import ConfigError
from .urls import is_loopback


def proxy_for(url: str) -> str | None:
    parts = urlsplit(url)
    if is_loopback(url) or urllib.request.proxy_bypass(parts.netloc):
        return None
    proxies = urllib.request.getproxies()
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    if not proxy:
        return None
    proxy = proxy.replace("socks://", "socks5h://", 1) if "://" in proxy else f"http://{proxy}"
    if not proxy.startswith(("http://", "https://", "socks5://", "socks5h://")):
        raise ConfigError(
            "The proxy kind {kind} is not supported. Use http or socks5.", kind=proxy.split(":")[0]
        )
    return proxy


def certificate_variable() -> str:
    """The variable that replaces the system's root certificates, if one is set."""
    return next((name for name in ("SSL_CERT_FILE", "SSL_CERT_DIR") if os.environ.get(name)), "")


def root_certificates() -> ssl.SSLContext:
    """The certificates to trust.

    Call it before another library connects, to have a stale variable named.
    """
    import httpx2

    name = certificate_variable()
    try:
        if name == "SSL_CERT_DIR":
            folders = os.environ[name].split(os.pathsep)
            if not any(map(os.path.isdir, folders)):
                raise NotADirectoryError
        return httpx2.create_ssl_context()
    except OSError:
        if not name:
            raise
        raise ConfigError(
            "{name} is set to {path}, where no certificates can be read. Correct it, or unset it.",
            name=name,
            path=os.environ[name],
        ) from None


def http_client(url: str, **options: Any) -> Any:
    import httpx2

    proxy = proxy_for(url)
    # Loading the root certificates takes 30 ms. A context without any trusts nobody, and plain
    # HTTP never asks it.
    may_use_tls = bool(proxy) or not url.startswith("http:")
    verify = root_certificates() if may_use_tls else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:  # an explicit transport keeps the library from reading the proxy variables itself
        transport = httpx2.AsyncHTTPTransport(verify, proxy=proxy)
    except (ValueError, httpx2.InvalidURL):
        raise ConfigError(
            "A proxy variable such as HTTPS_PROXY or ALL_PROXY holds no valid address."
        ) from None
    return httpx2.AsyncClient(transport=transport, **options)

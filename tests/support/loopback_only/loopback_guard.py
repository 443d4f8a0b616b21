"""Makes the importing process refuse connections and look-ups beyond loopback.

Libraries swallow such errors, so each refusal is also added to the file named by
ROBOTS_RFC_TEST_REFUSALS.
"""

import os
import sys
from ipaddress import ip_address

REFUSALS = "ROBOTS_RFC_TEST_REFUSALS"

_WITH_ADDRESS = {"socket.bind", "socket.connect", "socket.sendmsg", "socket.sendto"}
_WITH_NAME = {"socket.getaddrinfo", "socket.gethostbyaddr", "socket.gethostbyname"}


def _is_loopback(host):
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _audit(event, arguments):
    if event in _WITH_NAME:
        host = arguments[0]
    # An address that is not a tuple is that of a Unix socket.
    elif event in _WITH_ADDRESS and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if host is not None and not _is_loopback(
        host.decode() if isinstance(host, bytes) else host
    ):
        with open(os.environ[REFUSALS], "a", encoding="utf-8") as refusals:  # noqa: PTH123
            print(event, host, file=refusals)
        raise PermissionError(f"tests may use only loopback, not {host!r}")


sys.addaudithook(_audit)

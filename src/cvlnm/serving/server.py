"""The socket and the HTTP server."""

import socket
from collections.abc import Sequence
from ipaddress import ip_address

import uvicorn
from fastapi import FastAPI

from cvlnm.errors import CvlnmError
from cvlnm.serving.own_sites import LOOPBACK_NAMES


def listen(host: str, port: int) -> socket.socket:
    if not host:  # As from an unset variable. The system would take it for every address.
        raise CvlnmError("--host is empty. Give an address, or leave the option out.")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise CvlnmError(
            f"Port {port} of {host} cannot be used: {error.strerror}. "
            "Give another --port or --host."
        ) from error
    # Or else each answer's body would wait 40 ms for its header to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def own_names(listener: socket.socket, host: str, allowed: Sequence[str]) -> list[str]:
    """Return the service's host names, or none on a network unless the user gives some."""
    if allowed or ip_address(listener.getsockname()[0]).is_loopback:
        return [*LOOPBACK_NAMES, address_of(listener), host, *allowed]
    return []


def server_for(app: FastAPI) -> uvicorn.Server:
    return uvicorn.Server(uvicorn.Config(app, log_level="warning"))

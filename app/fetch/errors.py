"""Fetch errors. Each message is a clause that can follow a colon."""

import http.client
import socket
import ssl
from collections.abc import Iterator

from urllib3.exceptions import DecodeError, InvalidHeader, ReadTimeoutError

from app.errors import HubError

CRASHED = "the hub itself failed while reading it"


class FetchError(HubError):
    """The address could not be fetched."""


class AddressRefusedError(FetchError):
    """The address is one that the hub never contacts."""


class RedirectError(FetchError):
    """The host responded with redirects that the hub cannot follow."""


class HostBusyError(FetchError):
    """All of the hub's connections to the host were in use. This is not the host's failure."""


# OpenSSL's X509_V_ERR_* codes.
_CERTIFICATE_ERRORS = {
    9: "is not valid yet",
    10: "has expired",
    18: "is self-signed",
    19: "comes from an authority that is not trusted",
    20: "comes from an authority that is not trusted, or lacks its intermediate certificate",
    62: "is for another host name",
}


def to_fetch_error(error: BaseException, host: str, timeout: float, port: int = 443) -> FetchError:
    """Turn the root cause of a requests or urllib3 exception into a FetchError with a readable message."""
    for cause in _causes(error):
        match cause:
            case FetchError():
                return cause
            case ssl.SSLCertVerificationError():
                problem = _CERTIFICATE_ERRORS.get(cause.verify_code, f"is not valid ({cause.verify_message})")
                return FetchError(f"the TLS certificate of {host} {problem}")
            case TimeoutError() | ReadTimeoutError():
                return FetchError(f"{host} did not finish answering within {timeout:g} seconds")
            case socket.gaierror():
                return FetchError(f"the name {host} was not found in DNS")
            case ConnectionRefusedError():
                return FetchError(f"{host} refused the connection on port {port}")
            case ConnectionError() | http.client.IncompleteRead() | ssl.SSLEOFError():
                return FetchError(f"{host} closed the connection before its answer was complete")
            case ssl.SSLError():
                return FetchError(f"no TLS connection could be agreed with {host}")
            case DecodeError():
                return FetchError(f"{host} sent a body that is not compressed as its Content-Encoding says")
            case http.client.HTTPException() | InvalidHeader():
                return FetchError(f"the answer from {host} is not valid HTTP")
    return FetchError(f"{host} could not be reached")


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        wrapped = (argument for argument in error.args if isinstance(argument, BaseException))
        error = error.__cause__ or next(wrapped, None)

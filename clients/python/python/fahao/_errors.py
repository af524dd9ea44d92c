"""One exception for each of the error codes that all of fahao's protocols and clients share."""


class Error(Exception):
    """A failed call. The message names the cause and the cure."""

    code = ""
    """The stable name of this kind of failure, such as `not_found`."""

    retryable = False
    """Whether the same call may succeed later with nobody's help."""


class InvalidRequest(Error, ValueError):
    """The request, definition or setting is malformed. Nothing was spent."""

    code = "invalid_request"


class Unauthenticated(Error):
    """No valid token was given."""

    code = "unauthenticated"


class Forbidden(Error):
    """The token does not allow this."""

    code = "forbidden"


class NotFound(Error, LookupError):
    """There is no such generator."""

    code = "not_found"


class Conflict(Error):
    """The request clashes with what is stored, or the client is closed."""

    code = "conflict"


class Exhausted(Error):
    """The generator has no numbers left."""

    code = "exhausted"


class TooLarge(Error):
    """The request is over a stated limit."""

    code = "too_large"


class IdempotencyMismatch(Error):
    """An idempotency key came back with a different request."""

    code = "idempotency_mismatch"


class RateLimited(Error):
    """The token is over its rate."""

    code = "rate_limited"


class Unavailable(Error):
    """No node or store could serve the call. Retrying is safe, and numbers may have been spent."""

    code = "unavailable"


_BY_CODE = {kind.code: kind for kind in Error.__subclasses__()}


def from_code(code: str, detail: str, retryable: bool) -> Error:
    """Makes the exception that the native module raises."""
    error = _BY_CODE.get(code, Error)(detail)
    error.code, error.retryable = code, retryable
    return error

"""The Python SDK for Tenure: fenced locks, run-once, sessions, one-time tokens and rate limits.

A call that fails for want of a server is repeated, on another one if there is one, and still takes effect once. Times
are in seconds.
"""

from tenure._async_client import AsyncClient
from tenure._client import Client, Lease
from tenure._core import Config
from tenure._locks import AsyncLease, LockOptions
from tenure._once import Attempt, OnceOptions
from tenure._rate_limits import RateLimitAlgorithm, RateLimitDecision, RateLimit
from tenure._sessions import Session
from tenure._tokens import TokenInfo
from tenure.errors import (
    AcquireWithdrawnError,
    BridgeMismatchError,
    ClaimLostError,
    ClosedError,
    FinalError,
    FingerprintMismatchError,
    InProgressError,
    InternalError,
    InvalidArgumentError,
    LeaseLostError,
    LimitReachedError,
    LockHeldError,
    MaxHoldersMismatchError,
    NotRecordedError,
    OperationNotFoundError,
    OverloadedError,
    PermissionDeniedError,
    RateLimitedError,
    RecipeDisabledError,
    RequestIdReusedError,
    ResultMismatchError,
    SessionNotFoundError,
    StaleVersionError,
    StoreFullError,
    SubjectMismatchError,
    TenureError,
    TokenNotFoundError,
    TooManyAttemptsError,
    UnauthenticatedError,
    UnavailableError,
    WrongCodeError,
)

__all__ = [
    "AcquireWithdrawnError",
    "AsyncClient",
    "AsyncLease",
    "Attempt",
    "BridgeMismatchError",
    "ClaimLostError",
    "Client",
    "ClosedError",
    "Config",
    "FinalError",
    "FingerprintMismatchError",
    "InProgressError",
    "InternalError",
    "InvalidArgumentError",
    "Lease",
    "LeaseLostError",
    "LimitReachedError",
    "LockHeldError",
    "LockOptions",
    "MaxHoldersMismatchError",
    "NotRecordedError",
    "OnceOptions",
    "OperationNotFoundError",
    "OverloadedError",
    "PermissionDeniedError",
    "RateLimitAlgorithm",
    "RateLimitDecision",
    "RateLimit",
    "RateLimitedError",
    "RecipeDisabledError",
    "RequestIdReusedError",
    "ResultMismatchError",
    "Session",
    "SessionNotFoundError",
    "StaleVersionError",
    "StoreFullError",
    "SubjectMismatchError",
    "TenureError",
    "TokenInfo",
    "TokenNotFoundError",
    "TooManyAttemptsError",
    "UnauthenticatedError",
    "UnavailableError",
    "WrongCodeError",
]

from google.protobuf import duration_pb2 as _duration_pb2
from tenure.v1 import options_pb2 as _options_pb2
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class IssueTokenRequest(_message.Message):
    __slots__ = ("purpose", "payload", "ttl", "subject", "replace", "request_id")
    PURPOSE_FIELD_NUMBER: _ClassVar[int]
    PAYLOAD_FIELD_NUMBER: _ClassVar[int]
    TTL_FIELD_NUMBER: _ClassVar[int]
    SUBJECT_FIELD_NUMBER: _ClassVar[int]
    REPLACE_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    purpose: str
    payload: bytes
    ttl: _duration_pb2.Duration
    subject: str
    replace: bool
    request_id: bytes
    def __init__(self, purpose: _Optional[str] = ..., payload: _Optional[bytes] = ..., ttl: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., subject: _Optional[str] = ..., replace: bool = ..., request_id: _Optional[bytes] = ...) -> None: ...

class IssueTokenResponse(_message.Message):
    __slots__ = ("token",)
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    token: str
    def __init__(self, token: _Optional[str] = ...) -> None: ...

class ConsumeTokenRequest(_message.Message):
    __slots__ = ("purpose", "token", "request_id")
    PURPOSE_FIELD_NUMBER: _ClassVar[int]
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    purpose: str
    token: str
    request_id: bytes
    def __init__(self, purpose: _Optional[str] = ..., token: _Optional[str] = ..., request_id: _Optional[bytes] = ...) -> None: ...

class ConsumeTokenResponse(_message.Message):
    __slots__ = ("payload", "subject")
    PAYLOAD_FIELD_NUMBER: _ClassVar[int]
    SUBJECT_FIELD_NUMBER: _ClassVar[int]
    payload: bytes
    subject: str
    def __init__(self, payload: _Optional[bytes] = ..., subject: _Optional[str] = ...) -> None: ...

class PeekTokenRequest(_message.Message):
    __slots__ = ("purpose", "token")
    PURPOSE_FIELD_NUMBER: _ClassVar[int]
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    purpose: str
    token: str
    def __init__(self, purpose: _Optional[str] = ..., token: _Optional[str] = ...) -> None: ...

class PeekTokenResponse(_message.Message):
    __slots__ = ("payload", "subject", "remaining")
    PAYLOAD_FIELD_NUMBER: _ClassVar[int]
    SUBJECT_FIELD_NUMBER: _ClassVar[int]
    REMAINING_FIELD_NUMBER: _ClassVar[int]
    payload: bytes
    subject: str
    remaining: _duration_pb2.Duration
    def __init__(self, payload: _Optional[bytes] = ..., subject: _Optional[str] = ..., remaining: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class RevokeTokenRequest(_message.Message):
    __slots__ = ("purpose", "token", "request_id")
    PURPOSE_FIELD_NUMBER: _ClassVar[int]
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    purpose: str
    token: str
    request_id: bytes
    def __init__(self, purpose: _Optional[str] = ..., token: _Optional[str] = ..., request_id: _Optional[bytes] = ...) -> None: ...

class RevokeTokenResponse(_message.Message):
    __slots__ = ("revoked",)
    REVOKED_FIELD_NUMBER: _ClassVar[int]
    revoked: bool
    def __init__(self, revoked: bool = ...) -> None: ...

class RevokeAllTokensRequest(_message.Message):
    __slots__ = ("purpose", "subject", "request_id")
    PURPOSE_FIELD_NUMBER: _ClassVar[int]
    SUBJECT_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    purpose: str
    subject: str
    request_id: bytes
    def __init__(self, purpose: _Optional[str] = ..., subject: _Optional[str] = ..., request_id: _Optional[bytes] = ...) -> None: ...

class RevokeAllTokensResponse(_message.Message):
    __slots__ = ("revoked",)
    REVOKED_FIELD_NUMBER: _ClassVar[int]
    revoked: int
    def __init__(self, revoked: _Optional[int] = ...) -> None: ...

class IssueCodeRequest(_message.Message):
    __slots__ = ("purpose", "subject", "digits", "max_attempts", "payload", "ttl", "request_id")
    PURPOSE_FIELD_NUMBER: _ClassVar[int]
    SUBJECT_FIELD_NUMBER: _ClassVar[int]
    DIGITS_FIELD_NUMBER: _ClassVar[int]
    MAX_ATTEMPTS_FIELD_NUMBER: _ClassVar[int]
    PAYLOAD_FIELD_NUMBER: _ClassVar[int]
    TTL_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    purpose: str
    subject: str
    digits: int
    max_attempts: int
    payload: bytes
    ttl: _duration_pb2.Duration
    request_id: bytes
    def __init__(self, purpose: _Optional[str] = ..., subject: _Optional[str] = ..., digits: _Optional[int] = ..., max_attempts: _Optional[int] = ..., payload: _Optional[bytes] = ..., ttl: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., request_id: _Optional[bytes] = ...) -> None: ...

class IssueCodeResponse(_message.Message):
    __slots__ = ("code",)
    CODE_FIELD_NUMBER: _ClassVar[int]
    code: str
    def __init__(self, code: _Optional[str] = ...) -> None: ...

class ConsumeCodeRequest(_message.Message):
    __slots__ = ("purpose", "subject", "code", "request_id")
    PURPOSE_FIELD_NUMBER: _ClassVar[int]
    SUBJECT_FIELD_NUMBER: _ClassVar[int]
    CODE_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    purpose: str
    subject: str
    code: str
    request_id: bytes
    def __init__(self, purpose: _Optional[str] = ..., subject: _Optional[str] = ..., code: _Optional[str] = ..., request_id: _Optional[bytes] = ...) -> None: ...

class ConsumeCodeResponse(_message.Message):
    __slots__ = ("payload",)
    PAYLOAD_FIELD_NUMBER: _ClassVar[int]
    payload: bytes
    def __init__(self, payload: _Optional[bytes] = ...) -> None: ...

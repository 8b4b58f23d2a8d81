from google.protobuf import duration_pb2 as _duration_pb2
from tenure.v1 import options_pb2 as _options_pb2
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class CacheContent(_message.Message):
    __slots__ = ("value", "absent", "version", "ttl", "exact_ttl", "stale_ttl")
    VALUE_FIELD_NUMBER: _ClassVar[int]
    ABSENT_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    TTL_FIELD_NUMBER: _ClassVar[int]
    EXACT_TTL_FIELD_NUMBER: _ClassVar[int]
    STALE_TTL_FIELD_NUMBER: _ClassVar[int]
    value: bytes
    absent: bool
    version: int
    ttl: _duration_pb2.Duration
    exact_ttl: bool
    stale_ttl: _duration_pb2.Duration
    def __init__(self, value: _Optional[bytes] = ..., absent: bool = ..., version: _Optional[int] = ..., ttl: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., exact_ttl: bool = ..., stale_ttl: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class CacheEntry(_message.Message):
    __slots__ = ("value", "absent", "stale", "remaining")
    VALUE_FIELD_NUMBER: _ClassVar[int]
    ABSENT_FIELD_NUMBER: _ClassVar[int]
    STALE_FIELD_NUMBER: _ClassVar[int]
    REMAINING_FIELD_NUMBER: _ClassVar[int]
    value: bytes
    absent: bool
    stale: bool
    remaining: _duration_pb2.Duration
    def __init__(self, value: _Optional[bytes] = ..., absent: bool = ..., stale: bool = ..., remaining: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class GetCacheEntryRequest(_message.Message):
    __slots__ = ("name", "version")
    NAME_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    name: str
    version: int
    def __init__(self, name: _Optional[str] = ..., version: _Optional[int] = ...) -> None: ...

class GetCacheEntryResponse(_message.Message):
    __slots__ = ("entry",)
    ENTRY_FIELD_NUMBER: _ClassVar[int]
    entry: CacheEntry
    def __init__(self, entry: _Optional[_Union[CacheEntry, _Mapping]] = ...) -> None: ...

class SetCacheEntryRequest(_message.Message):
    __slots__ = ("name", "content", "request_id")
    NAME_FIELD_NUMBER: _ClassVar[int]
    CONTENT_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    name: str
    content: CacheContent
    request_id: bytes
    def __init__(self, name: _Optional[str] = ..., content: _Optional[_Union[CacheContent, _Mapping]] = ..., request_id: _Optional[bytes] = ...) -> None: ...

class SetCacheEntryResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class DeleteCacheEntryRequest(_message.Message):
    __slots__ = ("name",)
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class DeleteCacheEntryResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class FetchCacheEntryRequest(_message.Message):
    __slots__ = ("name", "version", "claim_ttl", "wait", "request_id")
    NAME_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    CLAIM_TTL_FIELD_NUMBER: _ClassVar[int]
    WAIT_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    name: str
    version: int
    claim_ttl: _duration_pb2.Duration
    wait: _duration_pb2.Duration
    request_id: bytes
    def __init__(self, name: _Optional[str] = ..., version: _Optional[int] = ..., claim_ttl: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., wait: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., request_id: _Optional[bytes] = ...) -> None: ...

class FetchCacheEntryResponse(_message.Message):
    __slots__ = ("entry", "claim_id")
    ENTRY_FIELD_NUMBER: _ClassVar[int]
    CLAIM_ID_FIELD_NUMBER: _ClassVar[int]
    entry: CacheEntry
    claim_id: str
    def __init__(self, entry: _Optional[_Union[CacheEntry, _Mapping]] = ..., claim_id: _Optional[str] = ...) -> None: ...

class FillCacheEntryRequest(_message.Message):
    __slots__ = ("name", "claim_id", "content")
    NAME_FIELD_NUMBER: _ClassVar[int]
    CLAIM_ID_FIELD_NUMBER: _ClassVar[int]
    CONTENT_FIELD_NUMBER: _ClassVar[int]
    name: str
    claim_id: str
    content: CacheContent
    def __init__(self, name: _Optional[str] = ..., claim_id: _Optional[str] = ..., content: _Optional[_Union[CacheContent, _Mapping]] = ...) -> None: ...

class FillCacheEntryResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ExtendCacheClaimRequest(_message.Message):
    __slots__ = ("name", "claim_id", "claim_ttl")
    NAME_FIELD_NUMBER: _ClassVar[int]
    CLAIM_ID_FIELD_NUMBER: _ClassVar[int]
    CLAIM_TTL_FIELD_NUMBER: _ClassVar[int]
    name: str
    claim_id: str
    claim_ttl: _duration_pb2.Duration
    def __init__(self, name: _Optional[str] = ..., claim_id: _Optional[str] = ..., claim_ttl: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class ExtendCacheClaimResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class AbandonCacheClaimRequest(_message.Message):
    __slots__ = ("name", "claim_id", "fetch_request_id")
    NAME_FIELD_NUMBER: _ClassVar[int]
    CLAIM_ID_FIELD_NUMBER: _ClassVar[int]
    FETCH_REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    name: str
    claim_id: str
    fetch_request_id: bytes
    def __init__(self, name: _Optional[str] = ..., claim_id: _Optional[str] = ..., fetch_request_id: _Optional[bytes] = ...) -> None: ...

class AbandonCacheClaimResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

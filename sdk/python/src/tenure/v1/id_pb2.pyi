from tenure.v1 import options_pb2 as _options_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Optional as _Optional

DESCRIPTOR: _descriptor.FileDescriptor

class ReserveIdsRequest(_message.Message):
    __slots__ = ("name", "count", "at_least", "request_id")
    NAME_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    AT_LEAST_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    name: str
    count: int
    at_least: int
    request_id: bytes
    def __init__(self, name: _Optional[str] = ..., count: _Optional[int] = ..., at_least: _Optional[int] = ..., request_id: _Optional[bytes] = ...) -> None: ...

class ReserveIdsResponse(_message.Message):
    __slots__ = ("first", "last")
    FIRST_FIELD_NUMBER: _ClassVar[int]
    LAST_FIELD_NUMBER: _ClassVar[int]
    first: int
    last: int
    def __init__(self, first: _Optional[int] = ..., last: _Optional[int] = ...) -> None: ...

class TakeShortCodesRequest(_message.Message):
    __slots__ = ("name", "count", "length", "request_id")
    NAME_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    LENGTH_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    name: str
    count: int
    length: int
    request_id: bytes
    def __init__(self, name: _Optional[str] = ..., count: _Optional[int] = ..., length: _Optional[int] = ..., request_id: _Optional[bytes] = ...) -> None: ...

class TakeShortCodesResponse(_message.Message):
    __slots__ = ("codes",)
    CODES_FIELD_NUMBER: _ClassVar[int]
    codes: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, codes: _Optional[_Iterable[str]] = ...) -> None: ...

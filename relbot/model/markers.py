"""What relbot remembers in its issues, as a hidden first line. Quoted text further down never counts."""

import re
from typing import ClassVar, Self

from pydantic import field_validator

from relbot.errors import UsageError
from relbot.model.names import ReleaseTag
from relbot.model.record import Stored


class Marker(Stored):
    LABEL: ClassVar[str]

    def line(self) -> str:
        data = self.model_dump_json().replace("<", "\\u003c").replace(">", "\\u003e")
        return f"<!-- {self.LABEL} {data} -->"

    @classmethod
    def read(cls, body: str) -> Self | None:
        match = re.match(rf"\s*<!-- {cls.LABEL} (\{{[^\n>]*\}}) -->", body)
        try:
            return cls.from_json(match[1], "the issue's marker") if match else None
        except UsageError:
            return None


class FailureMarker(Marker):
    LABEL: ClassVar[str] = "relbot-failure"

    tag: str  # of the last attempt, so with its fingerprint
    transient: bool
    attempts: int  # with that fingerprint
    runs: tuple[str, ...] = ()  # the newest of those reported, so that none is counted twice

    @field_validator("tag")
    @classmethod
    def _is_a_tag(cls, tag: str) -> str:
        if not ReleaseTag.parse(tag):
            raise ValueError("not a release tag")
        return tag

    @property
    def build(self) -> ReleaseTag:
        tag = ReleaseTag.parse(self.tag)
        assert tag is not None
        return tag


class NoticeMarker(Marker):
    LABEL: ClassVar[str] = "relbot-notice"

    id: str

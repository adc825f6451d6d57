"""The tables under [policy]."""

from typing import Annotated, Self

from pydantic import (
    AfterValidator,
    Field,
    model_validator,
)

from ringprint.recording import context
from ringprint.scenario import values
from ringprint.scenario.table import Table
from ringprint.scenario.values import AnyCase, Integer, Many, PathText


def _no_wildcard(path: str) -> str:
    if "*" in path:
        raise ValueError('write a folder, without "*"')
    return context.check_policy_path(path)


def _resource(text: str) -> str:
    if text != "*" and "*" in text.removesuffix("/*"):
        raise ValueError('write "*" alone, or after a folder as in "data/*"')
    return context.check_policy_path(text)


class Grant(Table):
    syscall: Annotated[context.Outward, AnyCase]
    resource: Annotated[PathText, AfterValidator(_resource)] = "*"
    thread: Integer | None = Field(None, ge=0, lt=1 << 32)
    not_before: values.Moment | None = None
    expires_at: values.Moment | None = None
    budget: Integer | None = Field(None, ge=0, lt=1 << 63)

    @model_validator(mode="after")
    def _can_allow(self) -> Self:
        if self.not_before and self.expires_at and self.not_before >= self.expires_at:
            raise ValueError("it would never be valid; put not_before earlier than expires_at")
        if self.syscall in ("entropy", "spawn") and self.resource != "*":
            raise ValueError(f"{self.syscall} has no resource; remove that key")
        return self


class Guard(Table):
    kind: Annotated[context.GuardKind, AnyCase]
    limit: values.Size | None = Field(None, lt=1 << 63)
    roots: Many[Annotated[PathText, AfterValidator(_no_wildcard)]] = Field(
        (), max_length=context.MAX_ROOTS
    )

    @model_validator(mode="after")
    def _has_its_own_key(self) -> Self:
        if self.kind == "max-bytes" and (self.limit is None or self.roots):
            raise ValueError("give max-bytes a limit, such as limit = 4096, and no roots")
        if self.kind == "path-roots" and (
            self.limit is not None or "roots" not in self.model_fields_set
        ):
            raise ValueError('give path-roots its roots, such as roots = ["data"], and no limit')
        return self


class Policy(Table):
    trusted_issuers: Many[PathText] = Field((), max_length=context.MAX_ISSUERS)
    tokens: Many[PathText] = ()
    grant: Many[Grant] = ()
    guard: Many[Guard] = Field((), max_length=context.MAX_GUARDS)

    @model_validator(mode="after")
    def _grants_fit(self) -> Self:
        if len(self.tokens) + len(self.grant) > context.MAX_GRANTS:
            raise ValueError(f"list at most {context.MAX_GRANTS} tokens and grants together")
        return self

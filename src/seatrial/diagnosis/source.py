"""A log to diagnose."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Source:
    name: str
    text: str
    host: str | None = None

    @classmethod
    def from_text(cls, name: str, text: str, host: str | None = None) -> "Source":
        return cls(name, text, host)

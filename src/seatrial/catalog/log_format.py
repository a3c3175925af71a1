"""What logs say besides their errors, read from log_format.yaml."""

from functools import cache
from pathlib import Path
from typing import Literal

import yaml
from pydantic import BaseModel, ConfigDict


class Transcript(BaseModel):
    """Lines to keep for a parser: in a log that holds one of `starts`, those that hold one of `keywords`."""

    model_config = ConfigDict(extra="forbid")

    starts: list[str]
    keywords: list[str]
    only: str = ""


class LogFormat(BaseModel):
    model_config = ConfigDict(extra="forbid")

    facts: dict[str, list[str]]
    networks: dict[Literal["socket", "ib", "libfabric"], str]
    providers: dict[Literal["efa", "ib", "tcp"], str]
    harmless: list[str]
    transcripts: dict[str, Transcript]


@cache
def log_format() -> LogFormat:
    text = Path(__file__).with_suffix(".yaml").read_bytes()
    return LogFormat.model_validate(yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)))

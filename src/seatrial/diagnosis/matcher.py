"""Finds which of several hundred patterns a log's lines match, without trying them all on every line.

Any match of a pattern contains some fixed text. One Aho-Corasick pass finds the few lines that hold such a keyword,
and only the keyword's own patterns are then tried on them.
"""

import re
import sys
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from importlib import import_module
from typing import Any

from ahocorasick_rs import BytesAhoCorasick, Implementation

_parser: Any = import_module("re._parser" if sys.version_info >= (3, 11) else "sre_parse")
_SHORTEST_KEYWORD = 3
LONGEST_MESSAGE = 4096

Groups = tuple[tuple[str, str], ...]


class Keywords:
    def __init__(self, words: Iterable[str]) -> None:
        self.words = sorted(set(words))
        self._automaton = BytesAhoCorasick([word.encode() for word in self.words], implementation=Implementation.DFA)

    def find(self, text: bytes) -> dict[str, int]:
        """Where each keyword in the text first starts."""
        found = self._automaton.find_matches_as_indexes(text, overlapping=True)
        return {self.words[index]: start for index, start, _ in reversed(found)}

    def lines(self, block: bytes) -> Iterator[tuple[int, bytes]]:
        """The lines that hold a keyword, each with the count of lines before it in the block."""
        before, start, end = 0, 0, -1
        for _, at, _ in self._automaton.find_matches_as_indexes(block):
            if at > end:
                before += block.count(b"\n", start, at)
                start = block.rfind(b"\n", 0, at) + 1
                end = block.find(b"\n", at) % (len(block) + 1)
                yield before, block[start:end]


class Matcher:
    def __init__(self, patterns: Iterable[str]) -> None:
        self._by_keyword: dict[str, list[str]] = {}
        self._everywhere: list[str] = []
        for pattern in dict.fromkeys(patterns):
            words = keywords_of(pattern)
            for word in words:
                self._by_keyword.setdefault(word, []).append(pattern)
            if not words:
                self._everywhere.append(pattern)
        self._keywords = Keywords(self._by_keyword)

    def lines(self, block: bytes) -> Iterator[tuple[int, bytes]]:
        return enumerate(block.split(b"\n")) if self._everywhere else self._keywords.lines(block)

    def excerpts(self, text: str) -> list[str]:
        """The text, or of a huge one the surroundings of each keyword, so that no pattern can take long."""
        if len(text) <= LONGEST_MESSAGE:
            return [text]
        data, reach = text.encode(), LONGEST_MESSAGE // 8
        starts = sorted({0, *(max(0, at - reach) for at in self._keywords.find(data).values())})
        return [data[start : start + 3 * reach].decode(errors="ignore") for start in starts]

    def match(self, text: str) -> dict[str, Groups]:
        """The patterns that the text matches, each with its named groups."""
        candidates = {pattern for word in self._keywords.find(text.encode()) for pattern in self._by_keyword[word]}
        return {
            pattern: tuple((name, value) for name, value in found.groupdict().items() if value is not None)
            for pattern in sorted(candidates.union(self._everywhere))
            if (found := _compiled(pattern).search(text))
        }


@lru_cache(maxsize=4)
def matcher_for(patterns: tuple[str, ...]) -> Matcher:
    return Matcher(patterns)


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.ASCII)


def keywords_of(pattern: str) -> list[str]:
    """Texts of which every match contains one. Empty if there are none worth searching for."""
    parsed = _parser.parse(pattern)
    words = [] if parsed.state.flags & re.IGNORECASE else _required(parsed)
    return words if _strength(words) >= _SHORTEST_KEYWORD else []


def _strength(words: list[str]) -> int:
    return min(map(len, words), default=0)


def _required(nodes: Any, run: str = "") -> list[str]:
    """The best set of keywords for a sequence of parsed nodes that the fixed text `run` leads up to."""
    options: list[list[str]] = []
    for kind, value in nodes:
        if kind.name == "LITERAL":
            run += chr(value)
            continue
        options.append([run])
        if kind.name == "SUBPATTERN" and not value[1] & re.IGNORECASE:
            options.append(_required(value[3], run))
        elif kind.name == "BRANCH":
            options.append([word for branch in value[1] for word in _required(branch, run)])
        elif kind.name.endswith("_REPEAT") and value[0]:
            options.append(_required(value[2], run))
        run = ""
    return max([*options, [run]], key=_strength)

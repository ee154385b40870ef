"""`where`, as (column, operator, value) triples. What cannot be read whole is an error."""

import re
import shlex
from collections.abc import Iterator
from datetime import date
from itertools import groupby
from typing import Any, NamedTuple

from ..core.errors import shortened
from .parsing import is_many

Condition = tuple[str, str, Any]
_COMPARISONS = ("==", "!=", "<=", ">=", "<", ">")
OPERATORS = (*_COMPARISONS, "in", "not in")
_QUOTES, _MARKS = "'\"`", "<>=!()[],&|"
_KEYWORDS = ("and", "or", "not", "in", "is", "like", "between")
_BRACKETS = {"(": ")", "[": "]"}


class _Token(NamedTuple):
    text: str
    start: int

    @property
    def word(self) -> str:
        return self.text.lower()


def conditions(value: Any) -> list[Condition]:
    if value is None:
        return []
    value = list(value) if is_many(value) else value
    alone = not is_many(value) or (len(value) == 3 and str(value[1]) in ("=", *OPERATORS))
    given = [value] if alone else value
    return [
        _checked(t) for each in given for t in (_read(each) if isinstance(each, str) else [each])
    ]


def _checked(terms: Any) -> Condition:
    terms = list(terms) if is_many(terms) else [terms]
    if len(terms) != 3 or str(terms[1]) not in ("=", *OPERATORS):
        raise _unreadable(repr(terms))
    column, operator, operand = terms
    if operator.endswith("in"):
        operands = operand if is_many(operand) else [operand]
        return str(column), operator, sorted(map(_plain, operands), key=str)
    if is_many(operand):
        raise ValueError(f"The condition {terms!r:.200} compares with several values. Use 'in'.")
    return str(column), "==" if operator == "=" else operator, _plain(operand)


def _plain(value: Any) -> Any:
    """Convert a value to what JSON holds, so that a condition is the same after it is stored."""
    if isinstance(value, date):
        return value.isoformat()
    return value if value is None or type(value) in (str, int, bool) else str(value)


def _read(text: str) -> list[Condition]:
    try:
        tokens = list(_tokens(text))
        if len(tokens) == 1 and text.strip()[0] in _QUOTES:  # all in quotes, as a shell wants it
            tokens = list(_tokens(text := text.strip()[1:-1]))
        return [_condition(clause, text) for clause in _cut(tokens, "and")]
    except (ValueError, IndexError):
        raise _unreadable(repr(text)) from None


def _tokens(text: str) -> Iterator[_Token]:
    lexer = shlex.shlex(text, punctuation_chars=_MARKS)
    lexer.whitespace_split, lexer.commenters, lexer.quotes = True, "", _QUOTES
    end = 0
    for run in lexer:
        for token in re.findall(r"[<>=!]+|.", run) if run[0] in _MARKS else [run]:
            start = text.index(token, end)
            end = start + len(token)
            yield _Token(token, start)


def _cut(tokens: list[_Token], separator: str) -> list[list[_Token]]:
    """Give the runs between separators. None may be empty."""
    runs = [list(run) for cut, run in groupby(tokens, lambda t: t.word == separator) if not cut]
    if len(runs) != sum(token.word == separator for token in tokens) + 1:
        raise ValueError
    return runs


def _condition(tokens: list[_Token], text: str) -> Condition:
    words = [token.word for token in tokens]
    if signs := [at for at, word in enumerate(words) if word in ("=", *_COMPARISONS)]:
        at = signs[0]
        return _spelled(tokens[:at], text), words[at], _value(tokens[at + 1 :], text)
    opening = (at for at, w in enumerate(words[:-1]) if w == "in" and words[at + 1] in _BRACKETS)
    at = next(opening, 0) or words.index("in", 1)
    negated, items = at > 1 and words[at - 1] == "not", tokens[at + 1 :]
    if _BRACKETS.get(items[0].text) == items[-1].text:
        items = items[1 : -2 if items[-2].text == "," else -1]
    values = [_value(item, text) for item in _cut(items, ",")]
    return _spelled(tokens[: at - negated], text), "not in" if negated else "in", values


def _value(tokens: list[_Token], text: str) -> str | None:
    """Read one quoted text, or plain words in which nothing could mean more."""
    if any(t.text[0] in _MARKS for t in tokens) or (
        tokens[1:] and any(t.word in _KEYWORDS for t in tokens)
    ):
        raise ValueError
    return None if [token.text for token in tokens] == ["null"] else _spelled(tokens, text)


def _spelled(tokens: list[_Token], text: str) -> str:
    first, last = tokens[0], tokens[-1]
    if not any(token.text[0] in _QUOTES for token in tokens):
        return text[first.start : last.start + len(last.text)]
    if first is not last:
        raise ValueError
    return first.text[1:-1]


def _unreadable(given: str) -> ValueError:
    return ValueError(
        f"Cannot read the condition {shortened(given, 200)}. Give each a column, an operator and a "
        "value, and join them with 'and', as in: price > 340000 and city in (Oslo, 'Paris, TX'). "
        f"Put text with signs or 'and' in quotes. The operators are {', '.join(OPERATORS)}."
    )

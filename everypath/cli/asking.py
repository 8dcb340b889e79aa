"""Asks the person at a terminal for the answer to a card."""

import json
import os
import select
import shlex
import termios
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, TextIO

import msgspec

from everypath.adapters.codex import (
    Answer,
    Answers,
    Approval,
    Card,
    CommandApproval,
    ElicitationRequest,
    FormContent,
    Question,
    UserInputRequest,
)
from everypath.checker.values import printable
from everypath.cli.card_text import describe, quoted
from everypath.cli.screen import BOLD, DIM, RED, Screen

_GLANCE = 0.05
_LOCAL_MODES = 3
_FIELD_TYPES = {"integer": int, "number": float}
_YES_OR_NO = {"y": True, "yes": True, "n": False, "no": False}


class _NoAnswer(Exception):
    """The card has closed, or the input has ended."""


class Dialogue:
    """One card, on a terminal that is open for reading and writing."""

    def __init__(self, terminal: TextIO, card: Card) -> None:
        self._screen, self._card = Screen(terminal), card
        self._terminal, self._encoding = terminal.fileno(), terminal.encoding

    def hold(self) -> None:
        """Returns when the card has closed."""
        answer: Answer = "decline"
        try:
            # What was typed before the card was shown is no answer to it.
            termios.tcflush(self._terminal, termios.TCIFLUSH)
            self._screen.lines(describe(self._card))
            with suppress(_NoAnswer):
                answer = self._ask()
            self._screen.end_line()
        except termios.error as error:
            raise OSError(*error.args) from None
        finally:
            self._card.answer(answer)

    def _ask(self) -> Answer:
        match request := self._card.request:
            case Approval():
                return self._choose(list(_choices(request)))
            case UserInputRequest():
                return Answers({one.id: text for one in request.questions if (text := self._question(one))})
            case ElicitationRequest():
                if self._choose([("y", "yes", "accept")]) == "accept":
                    return "accept" if request.schema is None else self._form(request.schema)
        return "decline"

    def _choose(self, choices: Sequence[tuple[str, str, Answer]]) -> Answer:
        choices = [*choices, ("n", "no (the default)", "decline")]
        self._screen.lines((printable(f"  [{key}] {label}"), "") for key, label, _ in choices)
        answers = {key: answer for key, _, answer in choices}
        while True:
            typed = self._read(f"Allow? [{'/'.join(answers)}]").strip().lower()
            if answer := answers.get({"": "n", "no": "n", "yes": "y"}.get(typed, typed)):
                return answer

    def _question(self, question: Question) -> str:
        options = {str(number): option for number, option in enumerate(question.options or (), 1)}
        self._screen.lines(quoted(question.text, BOLD))
        for number, option in options.items():
            about = f": {option.description}" if option.description else ""
            self._screen.line(printable(f"  [{number}] {option.label}{about}"))
        free = question.allows_other or not options
        prompt = "Answer:" if not options else "A number, or your own answer:" if free else "A number:"
        while True:
            typed = self._read(prompt, secret=question.is_secret)
            if option_ := options.get(typed.strip()):
                return option_.label
            if free or not typed:
                return typed

    def _form(self, schema: Any) -> Answer:
        try:
            form = msgspec.convert(schema, _Form)
        except msgspec.ValidationError as error:
            self._screen.line(f"  The form cannot be shown: {error}", RED)
            return "decline"
        names = dict.fromkeys([*form.properties, *form.required])
        values = {name: self._field(name, form.properties.get(name, {}), name in form.required) for name in names}
        return FormContent({name: value for name, value in values.items() if value is not None})

    def _field(self, name: str, field: Mapping[str, Any], required: bool) -> object:
        self._screen.lines(quoted(str(field.get("description") or ""), DIM))
        default, kind, allowed = field.get("default"), str(field.get("type")), _allowed(field)
        hint = "y/n" if kind == "boolean" else ", ".join(allowed) or (kind if kind in _FIELD_TYPES else "")
        hints = [hint, "several, with commas" * (kind == "array"), "optional" * (not required)]
        hints.append(f"by default {json.dumps(default, ensure_ascii=False)}" * (default is not None))
        about = "; ".join(filter(None, hints))
        while True:
            typed = self._read(f"{field.get('title') or name}{f' ({about})' if about else ''}:").strip()
            if typed:
                with suppress(ValueError, KeyError, msgspec.DecodeError):
                    return _value(typed, kind, allowed)
            elif default is not None or not required:
                return default

    def _read(self, prompt: str, *, secret: bool = False) -> str:
        modes = termios.tcgetattr(self._terminal)
        if secret:
            hidden = modes.copy()
            hidden[_LOCAL_MODES] = modes[_LOCAL_MODES] & ~termios.ECHO | termios.ECHONL
            termios.tcsetattr(self._terminal, termios.TCSANOW, hidden)
        try:
            self._screen.write(printable(f"{prompt} "), BOLD)
            line = b""
            while not line.endswith(b"\n"):
                if self._card.closed:
                    raise _NoAnswer
                if select.select([self._terminal], [], [], _GLANCE)[0]:
                    if not (more := os.read(self._terminal, 1)):
                        raise _NoAnswer
                    line += more
        finally:
            if secret:
                termios.tcsetattr(self._terminal, termios.TCSANOW, modes)
        self._screen.line_was_typed()
        return line[:-1].decode(self._encoding, "replace")


class _Form(msgspec.Struct):
    properties: dict[str, dict[str, Any]] = {}
    required: list[str] = []


def _choices(request: Approval) -> Iterator[tuple[str, str, Answer]]:
    """What to type, what that means, and the answer. Ctrl-C stands in for `cancel`."""
    if "accept" in request.offered:
        yield "y", "yes, this time", "accept"
    if "acceptForSession" in request.offered:
        yield "a", "yes, and the same again during this run", "acceptForSession"
    if isinstance(request, CommandApproval):
        if "acceptWithExecpolicyAmendment" in request.offered and (start := request.proposed_execpolicy_amendment):
            yield "p", f"yes, and for good whatever starts with: {shlex.join(start)}", "acceptWithExecpolicyAmendment"
        for number, rule in enumerate(request.network_rules, 1):
            yield str(number), f"{rule.action} {rule.host} for good", rule


def _allowed(field: Mapping[str, Any]) -> list[str]:
    """The values of a field that is a choice, in any of MCP's ways to list them."""
    with suppress(msgspec.ValidationError):
        choice = msgspec.convert(field.get("items", field), _Choice)
        return choice.enum or [option.const for option in choice.one_of or choice.any_of]
    return []


class _Constant(msgspec.Struct):
    const: str


class _Choice(msgspec.Struct, rename="camel"):
    enum: list[str] = []
    one_of: list[_Constant] = []
    any_of: list[_Constant] = []


def _value(typed: str, kind: str, allowed: list[str]) -> object:
    if kind == "boolean":
        return _YES_OR_NO[typed.lower()]
    if kind == "array":
        return [_value(part.strip(), "string", allowed) for part in typed.split(",")]
    if kind in _FIELD_TYPES:
        return msgspec.json.decode(typed, type=_FIELD_TYPES[kind])
    if allowed and typed not in allowed:
        raise ValueError(typed)
    return typed

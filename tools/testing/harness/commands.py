# SPDX-License-Identifier: GPL-2.0
"""What running a program means, on the host and in a guest."""

from abc import ABC, abstractmethod
from os import PathLike
from typing import NamedTuple

type Word = str | int | PathLike[str]


class Result(NamedTuple):
    status: int
    output: str
    errors: str

    @property
    def text(self) -> str:
        return self.output + self.errors


def words(command: str, *arguments: Word) -> list[str]:
    """The command is split at spaces; the arguments stay as they are. No shell sees either."""
    return [*command.split(), *map(str, arguments)]


class Runner(ABC):
    @abstractmethod
    def attempt(self, command: str, *arguments: Word, stdin: str = "") -> Result: ...

    def run(self, command: str, *arguments: Word, stdin: str = "") -> str:
        """Returns the output of a program that must succeed."""
        result = self.attempt(command, *arguments, stdin=stdin)
        if result.status:
            tail = "\n".join(result.text.splitlines()[-60:])
            raise AssertionError(f"{words(command, *arguments)} gave {result.status}:\n{tail}")
        return result.output.strip()

    def fails(self, message: str, command: str, *arguments: Word) -> str:
        """Returns all output of a program that must fail, and print the message."""
        result = self.attempt(command, *arguments)
        if not result.status or message not in result.text:
            raise AssertionError(
                f"{words(command, *arguments)} should fail with {message!r}, "
                f"but gave {result.status}:\n{result.text[-5000:]}"
            )
        return result.text

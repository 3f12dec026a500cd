"""The error that users can mend, exit statuses, and helpers for wording messages."""

import errno
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

EXIT_CHANGED = 1
EXIT_BAD_INPUT = 2
EXIT_NOT_CONVERGED = 3


class InputError(ValueError):
    """Bad config or data. The message names the cause and the way to mend it."""


class UnsettledError(InputError):
    """The data can be read in more than one way, and a config key says which."""

    def __init__(self, message: str, family: str | None = None) -> None:
        super().__init__(message)
        self.family = family
        """The family that would suit the response, where that is what is open."""


def storage_problem(error: BaseException) -> str | None:
    """One line, if this error or one behind it says that there is no room or no right to write."""
    if isinstance(error, OSError):
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            return f"there is no room to write ({error.strerror}). Free some space, and run again."
        if error.errno in (errno.EROFS, errno.EACCES) and error.filename is not None:
            return f"cannot use {quoted(error.filename)}: {error.strerror}. Work in a folder that you may write to."
    return storage_problem(error.__context__) if error.__context__ else None


@contextmanager
def located(place: str) -> Iterator[None]:
    """Prefix any InputError raised inside with the place it concerns."""
    try:
        yield
    except InputError as error:
        error.args = (f"{place}: {error}",)
        raise


def quoted(text: object) -> str:
    """User text for a message, with control characters made visible. A long one keeps its end, as a path needs."""
    text = str(text)
    return repr(text if len(text) <= 80 else f"{text[:38]}...{text[-39:]}")


def listing(items: Iterable[str], most: int | None = 12) -> str:
    """'a, b and c'."""
    words = list(items)
    if most is not None and len(words) > most:
        words = [*words[:most], f"{len(words) - most:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def counted(number: float, noun: str) -> str:
    """'1 row', '1,200 rows'."""
    return f"{number:,.0f} {noun}{'' if number == 1 else 's'}"


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or else all of them."""
    choices = list(choices)
    folded = {choice.casefold(): choice for choice in choices}
    for near in get_close_matches(word.casefold(), folded, n=1):
        return f"Did you mean {quoted(folded[near])}?"
    return f"The choices are {listing(map(quoted, choices), most=30)}." if choices else "There are none."

"""The errors that a user can act on. The command prints them without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A mistake in a table, a name or a setting. The message gives the place and the mend."""


class NumericalError(ArithmeticError):
    """A computation whose result could not be trusted."""


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`."""
    known = list(known)
    hint = "".join(f" Did you mean {close!r}?" for close in get_close_matches(name, known, n=1))
    choices = f"Choose from: {', '.join(known)}." if known else "There are none."
    return InputError(f"Unknown {kind} {name!r}.{hint} {choices}")

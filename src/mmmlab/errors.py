"""The errors that end in one plain message rather than a traceback."""

import difflib
from collections.abc import Iterable


class Plain(Exception):
    def _render_traceback_(self) -> list[str]:
        """What Jupyter shows in place of a traceback."""
        return [str(self)]


class InputError(Plain, ValueError):
    """A file, a parameter or the installation needs the user's attention."""


class BudgetTooLarge(InputError):
    """No plan within the limits can spend the budget. `largest` is the most that one can."""

    def __init__(self, message: str, largest: float) -> None:
        super().__init__(message)
        self.largest = largest


class NotConverged(Plain, RuntimeError):
    """A sampler or an optimiser did not converge, so there is no answer to give."""


def unknown(kind: str, name: object, valid: Iterable[object]) -> InputError:
    """The error for a name that does not exist, with the nearest one that does."""
    names = [str(each) for each in valid]
    nearest = difflib.get_close_matches(str(name), names, n=1, cutoff=0)
    hint = f" Did you mean '{nearest[0]}'?" if nearest else ""
    choices = f" Choose from: {', '.join(names)}." if 1 < len(names) <= 20 else ""
    return InputError(f"There is no {kind} '{name}'.{hint}{choices}")

"""The result of a batch's work on one recording, whose failure must not stop the others."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from tempfile import gettempdir

from midsag.core.errors import MidsagError
from midsag.core.files import describe_os_error


@dataclass
class Outcome:
    """The outcome for one recording, or for a path that matched none."""

    written: int = 0
    kept: int = 0
    failures: list[str] = field(default_factory=list)
    warning: str = ""

    @contextmanager
    def catch_failure(self, subject: object) -> Iterator[None]:
        try:
            yield
        except MidsagError as error:
            self.failures.append(str(error))
        except OSError as error:  # one with no file name is from the temporary file that holds the estimates
            self.failures.append(describe_os_error(error, error.filename or gettempdir()))
        except Exception as error:  # a decoder's exception on one file must not stop the others
            self.failures.append(f"{subject}: {str(error) or type(error).__name__}. Check its files.")


def print_warnings(outcomes: Sequence[Outcome]) -> None:
    for outcome in outcomes:
        if outcome.warning:
            print(outcome.warning, file=sys.stderr)


def raise_failures(outcomes: Sequence[Outcome]) -> None:
    failures = [failure for outcome in outcomes for failure in outcome.failures]
    if len(failures) > 1:
        failed = sum(bool(outcome.failures) for outcome in outcomes)
        raise MidsagError("\n  ".join([f"{failed} of {len(outcomes)} recordings failed:", *failures]))
    if failures:
        raise MidsagError(failures[0])

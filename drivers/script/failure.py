"""A verdict as an exception, and what it means to expect one."""

from typing import get_args

from ...protocol.errors import Verdict, Violation, unknown
from ..ending import Ending
from ..result import Result

_SHOWN_EVENTS = 40


class Failure(Violation):
    """A run that a test is driving has ended badly. Its note shows the last steps."""

    def __init__(self, ending: Ending, report: str) -> None:
        super().__init__(ending.verdict, ending.explanation)
        self.args = (ending, report)
        self.add_note(report)

    def __repr__(self) -> str:
        return f"Violation({str(self)!r})"

    @staticmethod
    def describe(result: Result) -> str:
        return f"\n{result.report(width=100, events=_SHOWN_EVENTS)}"


def check_expectation(expect: str | None) -> str | None:
    if expect is not None and expect not in get_args(Verdict):
        raise unknown("verdict", str(expect), get_args(Verdict))
    return expect


def check_verdict(
    verdict: str, failure: Exception | None, expect: str | None, error: BaseException | None
) -> bool:
    """At the end of a `with` block: raise a verdict that was not expected.

    Returns whether to swallow `error`, which is so if it only reports the expected verdict.
    """
    __tracebackhide__ = True
    if error is not None:
        if failure is not None and verdict == expect:
            return only_reports(error, failure)
        if failure is not None and not only_reports(error, failure):
            error.add_note(f"The run had failed with {failure}")
        return False
    if failure is not None and verdict != expect:
        failure.add_note(f"If that is the point of the test, say `expect={verdict!r}`.")
        raise failure
    if expect not in (None, verdict):
        raise AssertionError(f"expected the verdict {expect!r}, but the run was {verdict!r}")
    return False


def only_reports(error: BaseException, failure: Exception) -> bool:
    if isinstance(error, BaseExceptionGroup):
        return all(only_reports(each, failure) for each in error.exceptions)
    return error is failure.__cause__ or (type(error) is Failure and error.args == failure.args)

"""Doing the same work on many small things, one step at a time for all of them.

A small run passes through more code than the CPU's caches hold, so by itself it spends much of its time fetching code.
Here each call has a greenlet, and waits for the others before and after each function that is marked as a `step`.
Nothing runs at the same time, and the order is always the same. But a call must not hold a lock or a changed global
setting across a step.
"""

from collections.abc import Callable, Sequence
from contextvars import copy_context
from functools import wraps
from typing import ParamSpec, TypeVar

from greenlet import getcurrent, greenlet

P = ParamSpec("P")
T = TypeVar("T")
R = TypeVar("R")

ABREAST = 48
"""With more calls, their data drives the code out of the caches."""


class _Call(greenlet):
    pass


def step(function: Callable[P, R]) -> Callable[P, R]:
    """Mark a function that goes through much code of its own. Outside `map_in_lockstep` this changes nothing."""

    @wraps(function)
    def in_turn(*arguments: P.args, **options: P.kwargs) -> R:
        call = getcurrent()
        if type(call) is not _Call or call.parent is None:
            return function(*arguments, **options)
        call.parent.switch()
        result = function(*arguments, **options)
        call.parent.switch()
        return result

    return in_turn


def map_in_lockstep(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Return the result for each item. An exception ends all the calls, and is raised."""
    if len(items) == 1:
        return [function(items[0])]
    results: dict[int, R] = {}

    def work(number: int) -> None:
        results[number] = function(items[number])

    numbers = range(len(items))
    for start in numbers[::ABREAST]:
        _take_turns(work, numbers[start : start + ABREAST])
    return [results[number] for number in numbers]


def _take_turns(work: Callable[[int], None], numbers: range) -> None:
    calls = [_Call(copy_context().run) for _ in numbers]
    try:
        for call, number in zip(calls, numbers, strict=True):
            call.switch(work, number)
        while calls := list(filter(None, calls)):  # one that has ended is false
            for call in calls:
                call.switch()
    finally:
        for call in filter(None, calls):
            call.throw()

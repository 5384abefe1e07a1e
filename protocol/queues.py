"""Long queues as values. Copying a tuple at each step would make n tasks cost n² steps."""

from collections.abc import Iterator, Sequence
from typing import Any

# A tuple of more items than this is long: a queue becomes a LongQueue, and a log abridges it.
LONG = 100


class LongQueue(Sequence[Any]):
    """A tuple that shares its items with the queues before and after it.

    It is a window on a list that only grows, so no queue ever sees another change.
    """

    __slots__ = ("_items", "_window")

    def __init__(self, items: list[Any], window: range) -> None:
        self._items = items
        self._window = window

    def __len__(self) -> int:
        return len(self._window)

    def __iter__(self) -> Iterator[Any]:
        return map(self._items.__getitem__, self._window)

    def __getitem__(self, index: Any) -> Any:
        if type(index) is not slice:
            return self._items[self._window[index]]
        part = LongQueue(self._items, self._window[index])
        return part if len(part) > LONG and index.step is None else tuple(part)

    def __add__(self, more: Sequence[Any]) -> "LongQueue":
        items, window = self._items, self._window
        if window.stop < len(items) or window.start > len(window):
            # Another queue has grown from here; or most of the list is behind us.
            items = items[window.start : window.stop]
            window = range(len(items))
        items += more
        return LongQueue(items, range(window.start, len(items)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, tuple | LongQueue) and tuple(self) == tuple(other)

    def __hash__(self) -> int:
        return hash(tuple(self))

    def __repr__(self) -> str:
        return repr(tuple(self))


def inserted(queue: Any, index: int, item: Any) -> Any:
    """The queue with one more item. At the end of a long one, that takes constant time."""
    if type(queue) is LongQueue and index == len(queue):
        return queue + (item,)  # noqa: RUF005
    items = [*queue]
    items.insert(index, item)
    return LongQueue(items, range(len(items))) if len(items) > LONG else tuple(items)

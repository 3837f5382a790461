"""Batches the items of a stream that are alike, such as photos of one size."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence


def map_in_groups[T, R](
    work: Callable[[Sequence[T]], Iterable[R]],
    items: Iterable[T],
    kind: Callable[[T], Hashable],
    size: int,
    patience: int,
) -> Iterator[R]:
    """Yield each item's result in order, calling `work` on up to `size` of a kind at once."""
    finished: dict[int, R] = {}
    due = 0
    for group in groups(items, kind, size, patience):
        finished.update(zip(group, work(list(group.values())), strict=True))
        while due in finished:
            yield finished.pop(due)
            due += 1


def groups[T](
    items: Iterable[T], kind: Callable[[T], Hashable], size: int, patience: int
) -> Iterator[dict[int, T]]:
    """Yield numbered items of one kind, once there are `size` or `patience` more have passed."""
    waiting: dict[Hashable, dict[int, T]] = {}
    for number, item in enumerate(items):
        group = waiting.setdefault(own := kind(item), {})
        group[number] = item
        if len(group) == size:
            yield waiting.pop(own)
        if waiting and number - patience in waiting[oldest := next(iter(waiting))]:
            yield waiting.pop(oldest)
    yield from waiting.values()

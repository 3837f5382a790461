"""Batches the items of a stream that are alike, such as photos of one size."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence


def map_in_groups[T, R](
    work: Callable[[Sequence[T]], Iterable[R]],
    items: Iterable[T],
    kind: Callable[[T], Hashable],
    size: int,
    patience: int,
) -> Iterator[R]:
    """Each item's result, in the items' order, from `work` on up to `size` of a kind at once."""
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
    """By their numbers. A group leaves when it is full, or `patience` items after its first."""
    waiting: dict[Hashable, dict[int, T]] = {}
    for number, item in enumerate(items):
        group = waiting.setdefault(own := kind(item), {})
        group[number] = item
        if len(group) == size:
            yield waiting.pop(own)
        if waiting and number - patience in waiting[oldest := next(iter(waiting))]:
            yield waiting.pop(oldest)
    yield from waiting.values()

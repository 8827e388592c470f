"""Lets decoding and encoding run beside the tracking."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from queue import Empty, Queue
from typing import Any, TypeVar

T = TypeVar("T")
_END = object()


def ahead(items: Iterator[T], depth: int = 3, timeout: float | None = None) -> Generator[T, None, None]:
    """The same items, of which a thread fetches up to `depth` in advance. Its error is raised in its turn.

    TimeoutError is raised if an item takes more than `timeout` seconds.
    """
    queue: Queue[tuple[Any, BaseException | None]] = Queue(depth)
    stop = threading.Event()

    def fetch() -> None:
        try:
            for item in items:
                queue.put((item, None))
                if stop.is_set():
                    return
            queue.put((_END, None))
        except BaseException as error:
            queue.put((_END, error))
        finally:
            getattr(items, "close", lambda: None)()

    thread = threading.Thread(target=fetch, daemon=True)
    thread.start()
    try:
        while True:
            try:
                item, error = queue.get(timeout=timeout)
            except Empty:
                raise TimeoutError from None
            if error:
                raise error
            if item is _END:
                return
            yield item
    finally:
        stop.set()
        with suppress(Empty):
            while True:
                queue.get_nowait()
        thread.join(None if timeout is None else 0.2)  # a source that has stalled is left behind


@contextmanager
def behind(work: Callable[..., None], depth: int = 3) -> Iterator[Callable[..., None]]:
    """Yield a function that leaves calls of `work` to a thread, up to `depth` at a time, in order.

    An error is raised by a later call, or when the block ends, which waits for them all.
    """
    pending: deque[Future[None]] = deque()

    def call(*arguments: Any) -> None:
        pending.append(thread.submit(work, *arguments))
        if len(pending) > depth:
            pending.popleft().result()

    with ThreadPoolExecutor(1) as thread:
        yield call
    for one in pending:
        one.result()

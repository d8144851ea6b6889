"""The progress bar that `verbose` turns on."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Lock

FORMAT = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}{postfix}"


@contextmanager
def progress_bar(
    verbose: int, title: str, total: float
) -> Iterator[Callable[[float, float], None] | None]:
    """If verbose, yields a function of the work newly done and the gap (NaN for none)."""
    if not verbose:
        yield None
        return
    from tqdm.auto import tqdm

    lock = Lock()
    with tqdm(desc=title, total=total, bar_format=FORMAT, miniters=0) as bar:

        def report(done: float, gap: float) -> None:
            with lock:
                bar.set_postfix_str("" if math.isnan(gap) else f"gap {gap:.2g}", refresh=False)
                bar.update(min(done, total - bar.n))

        yield report
        bar.update(total - bar.n)

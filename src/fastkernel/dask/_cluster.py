"""Deals rows to workers, talks to them, and deals again when one is lost."""

import asyncio
import pickle
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

import dask
import numpy as np
from distributed import Client, Future, LocalCluster, get_client

from .._core import Array, thread_count
from ..kernels._data import Matrix, fingerprints_of, is_sparse, prefers_sparse, stacked
from ._blocks import blocks_of, matrix_of, whole
from ._shard import Shard

Result = TypeVar("Result")

WATCH = 0.5  # seconds of silence, after which the scheduler is asked who is still there
REACH = 2  # seconds for the workers to answer the client directly
RESTART = 5  # seconds that a lost worker is given to come back
LOSSES = 3  # that one job may suffer; more mean that the job itself kills them
LOOPBACK = "127.0.0.1"


class WorkerLost(Exception):
    pass


@contextmanager
def client_for(n_jobs: int | None) -> Iterator[Client]:
    """The current client, or else that of a cluster which lasts for this block."""
    with ExitStack() as stack:
        try:
            client = get_client()
        except ValueError:
            # A worker process would import the user's script again, and threads do as well.
            cluster = LocalCluster(
                n_workers=1, threads_per_worker=thread_count(n_jobs), processes=False,
                protocol="tcp://", host=LOOPBACK, dashboard_address=f"{LOOPBACK}:0",
                scheduler_kwargs={"dashboard": False}, memory_limit=0,
            )  # fmt: skip
            stack.enter_context(cluster)
            client = stack.enter_context(Client(cluster))
        yield client


def _survey(block: Matrix) -> tuple[int, bool, bool]:
    return block.shape[0], is_sparse(block), prefers_sparse(block)


def _cut(block: Matrix, first: int, step: int) -> Matrix:
    return block[first::step].copy()


def _fingerprints(shard: Shard, rows: Array) -> Array:
    return fingerprints_of(shard.data)[rows]


class Cluster:
    """The rows of X, dealt one by one to a shard on each worker, so that sorted data is even."""

    def __init__(self, client: Client, X: Any) -> None:
        self.client, self.X = client, X
        self.traffic = {"round_trips": 0, "bytes_sent": 0, "bytes_received": 0, "rebuilds": 0}
        self.futures: list[Future] = []
        self.actors: list[Any] = []
        self.fingerprints = np.empty(0)
        self.route = client.direct_to_workers

    def __len__(self) -> int:
        return len(self.workers)

    @property
    def generation(self) -> int:
        """It changes when the shards forget what they were given to keep."""
        return self.traffic["rebuilds"]

    def open(self, *companions: Any) -> list[Any]:
        """Deal the rows. Returns the companions, computed from the same run of the task graph."""
        computed = self._deal(*companions)
        self.fingerprints = self.over(np.arange(self.n), _fingerprints)
        return computed

    def close(self) -> None:
        """Free the workers' memory now, though a traceback may keep this object for long."""
        futures, self.futures, self.actors = self.futures, [], []
        self.client.direct_to_workers = self.route
        self.client.cancel(futures)

    def _submit(self, function: Any, *arguments: Any, **options: Any) -> Future:
        self.futures.append(self.client.submit(function, *arguments, pure=False, **options))
        return self.futures[-1]

    def _pieces(self, blocks: list[Future], sizes: Array) -> list[list[Future]]:
        """For each shard, its part of each block."""
        pieces: list[list[Future]] = [[] for _ in self.workers]
        for block, start, size in zip(blocks, sizes.cumsum() - sizes, sizes, strict=True):
            for first in range(min(size, len(self))):
                pieces[(start + first) % len(self)].append(
                    self._submit(_cut, block, first, len(self))
                )
        return pieces

    def _start(self, companions: tuple) -> tuple[list[Future], list[Any]]:
        """Futures of the blocks of X, and of those companions that are collections."""
        self.client.wait_for_workers(1)
        lazy = dask.is_dask_collection(self.X)
        blocks = [dask.delayed(matrix_of)(block) for block in blocks_of(self.X)] if lazy else []
        wanted = [*map(whole, companions), *blocks]
        started = self.client.compute(wanted, optimize_graph=False, traverse=False)
        started += [] if lazy else self.client.scatter([matrix_of(self.X)], hash=False)
        self.futures += [future for future in started if isinstance(future, Future)]
        return started[len(companions) :], started[: len(companions)]

    def _deal(self, *companions: Any) -> list[Any]:
        """Dask runs a lost block's task again. An array that was sent from here must be resent."""
        for _ in range(0 if dask.is_dask_collection(self.X) else LOSSES):
            try:
                return self._deal_once(companions)
            except CancelledError:
                self.close()
        return self._deal_once(companions)

    def _deal_once(self, companions: tuple) -> list[Any]:
        blocks, others = self._start(companions)
        computed = [other.result() if isinstance(other, Future) else other for other in others]
        surveys = self.client.gather([self._submit(_survey, block) for block in blocks])
        sizes, containers, thin = np.transpose(surveys)
        if not sizes.any():
            raise ValueError("X must have at least one row")
        self.client.wait_for_workers(1)
        self.n = int(sizes.sum())
        self.workers = dict(sorted(self.client.nthreads().items())[: self.n])
        self.sparse_input, self.sparse = bool(containers.any()), bool(2 * sizes @ thin > self.n)
        place = {"actor": True, "allow_other_workers": True}
        shards = [
            self._submit(Shard, pieces, self.sparse, threads, workers=[address], **place)
            for pieces, (address, threads) in zip(
                self._pieces(blocks, sizes), self.workers.items(), strict=True
            )
        ]
        for future in self.futures[: -len(shards)]:
            future.release()  # so that each block goes as soon as it is packed
        self.futures = shards
        self.actors = self.client.gather(shards)
        if self.route is None:  # the user has not chosen, and the scheduler would double each trip
            self.client.direct_to_workers = self.client.sync(self._within_reach)
        return computed

    async def _within_reach(self) -> bool:
        greetings = asyncio.gather(*(self.client.rpc(worker).identity() for worker in self.workers))
        try:
            return bool(await asyncio.wait_for(greetings, REACH))
        except OSError:
            return False

    def _rebuild(self) -> None:
        """Deal all rows again, so that the workers that are there now have even shares."""
        self.close()
        self.traffic["rebuilds"] += 1
        patience = time.monotonic() + RESTART
        while time.monotonic() < patience:
            present = self.client.nthreads()
            if present.keys() != self.workers.keys() and len(present) >= len(self):
                break
            time.sleep(0.1)
        self._deal()
        old, new = self.fingerprints, self._over(np.arange(self.n), _fingerprints)
        rounding = 1e-12 * np.median(np.abs(new))
        if len(old) and not (len(new) == len(old) and np.allclose(new, old, 1e-12, rounding)):
            raise RuntimeError(
                "A worker was lost, and the task graph of X gave other rows, or another order, "
                "when it ran again. Write X to files, and fit on those."
            )

    def retrying(self, job: Callable[[], Result]) -> Result:
        """Run a job of trips, and again from its start if a worker is lost."""
        for losses in range(LOSSES + 1):
            try:
                if losses:
                    self._rebuild()
                return job()
            except WorkerLost:
                continue
        raise RuntimeError(
            f"Workers were lost {LOSSES + 1} times in a row at one step of the fit. They may be "
            "out of memory: add workers, or raise their memory limit."
        )

    def split(self, rows: Array) -> dict[int, tuple[Array, Array]]:
        """For each shard that has any of these rows: their positions here, and its own numbers."""
        own, owners = np.divmod(rows, len(self))
        order = owners.astype(np.int16).argsort(kind="stable")
        groups = np.split(order, np.bincount(owners).cumsum()[:-1])
        return {k: (some, own[some]) for k, some in enumerate(groups) if len(some)}

    async def _replies(self, calls: list[Any]) -> list[bytes]:
        replies = asyncio.gather(*calls)
        while not (await asyncio.wait([replies], timeout=WATCH))[0]:
            present = await self.client.nthreads()
            standing = self.futures and all(shard.status == "finished" for shard in self.futures)
            if not (standing and self.workers.keys() <= present.keys()):
                replies.cancel()
                raise WorkerLost
        try:
            return replies.result()
        except OSError as error:
            raise WorkerLost from error

    def trip(self, function: Callable[..., Any], own: dict[int, tuple], *shared: Any) -> list[Any]:
        """function(shard, *own[k], *shared) on each shard k at once. It may raise WorkerLost."""
        common = pickle.dumps((function, shared), protocol=5)
        parcels = {k: pickle.dumps(arguments, protocol=5) for k, arguments in own.items()}
        try:
            calls = [self.actors[k].run(common, parcel) for k, parcel in parcels.items()]
        except RuntimeError as error:  # how Dask tells that an actor is gone
            raise WorkerLost from error
        replies = self.client.sync(self._replies, calls)
        self.traffic["round_trips"] += 1
        self.traffic["bytes_sent"] += sum(len(common) + len(x) for x in parcels.values())
        self.traffic["bytes_received"] += sum(map(len, replies))
        return [pickle.loads(reply) for reply in replies]

    def everywhere(self, function: Callable[..., Result], *shared: Any) -> list[Result]:
        """function(shard, *shared) on every shard."""
        return self.retrying(
            lambda: self.trip(function, dict.fromkeys(range(len(self)), ()), *shared)
        )

    def _over(self, rows: Array, function: Callable[..., Matrix], *shared: Any) -> Matrix:
        places = self.split(rows) or {0: (rows, rows)}
        parts = self.trip(function, {k: (own,) for k, (_, own) in places.items()}, *shared)
        return in_order([positions for positions, _ in places.values()], parts)

    def over(self, rows: Array, function: Callable[..., Matrix], *shared: Any) -> Matrix:
        """function(shard, its own numbers for its rows, *shared), with a result for each row."""
        return self.retrying(lambda: self._over(rows, function, *shared))


def in_order(positions: Sequence[Array], parts: Sequence[Matrix]) -> Matrix:
    """The parts' rows together, each at its position."""
    origins = np.empty(sum(map(len, positions)), np.intp)
    origins[np.concatenate(positions)] = np.arange(len(origins))
    return stacked(parts)[origins]

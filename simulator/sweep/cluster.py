"""A sweep's runs on a Dask cluster. Each worker passes them to processes of its own, and so outlives them."""

import logging
import pickle
import threading
import time
import uuid
from collections.abc import Generator, Iterator
from contextlib import suppress
from itertools import chain, islice
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

from simulator.base.errors import InputError, MotesimError
from simulator.output.provenance import changes_since
from simulator.scenario.imports import UNRELEASED, package_versions
from simulator.sweep.runner import Runner
from simulator.sweep.worker import Answer, Bundle, Task

log = logging.getLogger("motesim")

AHEAD = 4  # runs handed out for each thread
LOOK_EVERY = 1.0  # seconds between looks at who has joined or left
PATIENCE = 10.0  # seconds for a fit worker to join, where all so far are unfit
IDLE = 60.0  # seconds after which a worker gives up a process, in case the sweep was killed


class _Sent(NamedTuple):
    task: Task
    future: Any
    workers: frozenset[str]


def on_dask(
    address: str, bundle: Bundle, tasks: Iterator[Task]
) -> Generator[tuple[Task, Answer], None, None]:
    try:
        import distributed
    except ImportError:
        raise InputError("--scheduler needs Dask. Install motesim with its `dask` extra.") from None
    try:
        client = distributed.Client(address, timeout=15, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        workers, sweep = _Workers(client, bundle), uuid.uuid4().hex
        try:
            yield from _share_out(client, workers, sweep, bundle, tasks)
        finally:
            with suppress(Exception):  # whoever cannot be told now lets go after a while
                client.run(_release, sweep, workers=list(workers.fit), on_error="ignore")


def _share_out(
    client: Any, workers: "_Workers", sweep: str, bundle: Bundle, tasks: Iterator[Task]
) -> Iterator[tuple[Task, Answer]]:
    # As a task's result, unlike scattered data, it outlives the workers that hold it. All is packed, or
    # Dask would search the scenario for keys and tasks of its own.
    shipped = client.submit(bytes, pickle.dumps(bundle))
    sent: dict[str, _Sent] = {}
    again: list[Task] = []
    ended: SimpleQueue[Any] = SimpleQueue()
    while True:
        workers.look()
        for key in [key for key, each in sent.items() if each.workers.isdisjoint(workers.fit)]:
            again.append(sent[key].task)
            sent.pop(key).future.cancel()
        room = max(AHEAD * sum(workers.fit.values()) - len(sent), 0)
        batch, again = again[:room], again[room:]
        for task in chain(batch, islice(tasks, room - len(batch))):
            future = client.submit(
                _perform, sweep, shipped, pickle.dumps(task), pure=False, workers=list(workers.fit)
            )
            sent[future.key] = _Sent(task, future, frozenset(workers.fit))
            future.add_done_callback(ended.put)
        again = again or list(islice(tasks, 0 if sent else 1))
        if not (sent or again):
            return
        with suppress(Empty):
            if (future := ended.get(timeout=LOOK_EVERY)).key in sent:
                task = sent.pop(future.key).task
                if answer := _fetch(future):
                    yield task, answer
                else:
                    again.append(task)


def _fetch(future: Any) -> Answer | None:
    """None if it was lost with its worker."""
    try:
        return None if future.status in ("lost", "pending") else future.result(timeout=IDLE)
    except TimeoutError:
        return None
    except Exception as error:
        return Answer.failure(f"its worker failed: {type(error).__name__}: {error}")


class _Workers:
    """Which of the cluster's workers would give the same results as this process."""

    def __init__(self, client: Any, bundle: Bundle) -> None:
        self._client, self._bundle = client, bundle
        self._faults: dict[str, str] = {}  # by address; empty for a fit one
        self._looked, self._had_one, self._said = -LOOK_EVERY, time.monotonic(), False
        self.fit: dict[str, int] = {}  # their numbers of threads

    def look(self) -> None:
        if time.monotonic() < self._looked + LOOK_EVERY:
            return
        try:
            threads = self._client.nthreads()
        except Exception as error:
            raise MotesimError(f"lost the Dask scheduler ({error}). Repeat the command to resume.") from None
        self._faults = {address: fault for address, fault in self._faults.items() if address in threads}
        if new := [address for address in threads if address not in self._faults]:
            self._examine(new)
        self.fit = {address: threads[address] for address, fault in self._faults.items() if not fault}
        self._looked = time.monotonic()
        if self.fit or not threads:
            self._had_one = self._looked
        if self._faults and self._looked > self._had_one + PATIENCE:
            raise MotesimError(
                "no worker of the cluster can run this sweep. Install the same versions on them, "
                "restart them, and repeat the command."
            )
        if not threads and not self._said:
            log.warning("The cluster has no worker to run on. Waiting for one to join.")
        self._said = not threads

    def _examine(self, addresses: list[str]) -> None:
        wanted = self._bundle.versions, self._bundle.packages
        found = self._client.run(_fault, *wanted, workers=addresses, on_error="return")
        by_fault: dict[str, list[str]] = {}
        for address, fault in found.items():
            if not isinstance(fault, OSError):  # else it is leaving, or will be asked again
                self._faults[address] = fault if isinstance(fault, str) else f"motesim fails there: {fault!r}"
                by_fault.setdefault(self._faults[address], []).append(address)
        for fault, unfit in by_fault.items():
            if fault:
                log.warning("Not using the worker at %s: %s.", ", ".join(unfit), fault)


# The rest happens on a worker.

_lock = threading.Lock()
_runners: dict[Runner, str] = {}  # and the sweep of each
_idle: dict[Runner, threading.Timer] = {}


def _fault(libraries: dict[str, str], packages: dict[str, str]) -> str:
    """A plug-in may add to `sys.path`, so a module of the user's that cannot be found yet is let pass."""
    found = package_versions(packages)
    needed = {
        name: text for name, text in packages.items() if name in found or not text.startswith(UNRELEASED)
    }
    changes = changes_since(libraries, needed)
    return changes and f"compared with this machine, {changes}"


def _perform(sweep: str, bundle: bytes, task: bytes) -> Answer:
    with _lock:
        if runner := next((runner for runner in _idle if _runners[runner] == sweep), None):
            _idle.pop(runner).cancel()
        else:
            _runners[runner := Runner(pickle.loads(bundle))] = sweep
    runner.begin(pickle.loads(task))
    answer = runner.answer()
    with _lock:
        if runner in _runners:
            _idle[runner] = threading.Timer(IDLE, _retire, [runner])
            _idle[runner].daemon = True
            _idle[runner].start()
    return answer


def _retire(runner: Runner) -> None:
    with _lock:
        if not _idle.pop(runner, None):
            return
        del _runners[runner]
    runner.close()


def _release(sweep: str) -> None:
    with _lock:
        for runner in [runner for runner, owner in _runners.items() if owner == sweep]:
            del _runners[runner]
            if timer := _idle.pop(runner, None):
                timer.cancel()
            threading.Thread(target=runner.close).start()

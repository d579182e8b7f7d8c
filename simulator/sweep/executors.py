"""Where a sweep's runs happen. An executor yields each task with its answer, in any order."""

from collections.abc import Callable, Generator, Iterator
from functools import partial
from itertools import islice

from simulator.base.errors import InputError
from simulator.sweep.cluster import on_dask
from simulator.sweep.runner import Runner, first_to_answer
from simulator.sweep.worker import Answer, Bundle, Task, run_task

Outcomes = Generator[tuple[Task, Answer], None, None]
Executor = Callable[[Bundle, Iterator[Task]], Outcomes]


def choose_executor(jobs: int | None, scheduler: str | None) -> Executor:
    if scheduler and jobs:
        raise InputError("--jobs is for this machine, and --scheduler for a cluster. Give one of them.")
    if jobs is not None and jobs < 1:
        raise InputError(f"jobs must be at least 1 (found {jobs})")
    return (
        partial(on_dask, scheduler) if scheduler else partial(in_processes, jobs) if jobs else in_this_process
    )


def in_this_process(bundle: Bundle, tasks: Iterator[Task]) -> Outcomes:
    for task in tasks:
        yield task, run_task(bundle, task)


def in_processes(jobs: int, bundle: Bundle, tasks: Iterator[Task]) -> Outcomes:
    """Each worker has its own pipe, so a death costs one run. In the standard pools it costs them all."""
    runners: list[Runner] = []
    busy: dict[Runner, Task] = {}

    def assign(runner: Runner, task: Task) -> None:
        busy[runner] = task
        runner.begin(task)

    try:
        for task in islice(tasks, jobs):
            runners.append(Runner(bundle))
            assign(runners[-1], task)
        while busy:
            runner = first_to_answer(busy)
            task, answer = busy.pop(runner), runner.answer()
            if following := next(tasks, None):
                assign(runner, following)
            yield task, answer
    finally:
        for runner in runners:
            runner.close()

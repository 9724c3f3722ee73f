"""Spends a budget of work on multilevel cycles, and keeps the best assignment.

A small budget buys one cycle, a larger one iterated cycles, and a generous one a memetic search.

Several tasks are under way at once. Their number follows from the budget and never from the cores,
and each is chosen from the results of the same earlier ones, whichever finishes first.
"""

from __future__ import annotations

import time
from collections import deque
from dataclasses import dataclass, replace
from typing import NamedTuple

from cutline.model.processes import usable_cores
from cutline.partition.initial.metis import load_metis
from cutline.partition.level import Level
from cutline.partition.multilevel import Candidate, CycleOptions, Multilevel
from cutline.partition.operators import Operators, Step, Task
from cutline.partition.problem import Effort
from cutline.partition.tuning import TUNING
from cutline.partition.workers import Workers

EVOLUTION = TUNING.evolution


@dataclass(slots=True, eq=False)
class _Member:
    """A place in the population, which a child takes over from its parent."""

    best: Candidate


class _Job(NamedTuple):
    """A task to come. Its first parent is whatever the member holds when it starts."""

    step: Step
    member: _Member | None = None  # None adds one
    mates: tuple[Candidate, ...] = ()


class Evolution:
    """One search: call `evolve` or `improve` once."""

    def __init__(
        self, level: Level, seed: int, work: float, time_limit: float | None = None
    ) -> None:
        self.cycles = Multilevel(level, seed)
        self.rng = self.cycles.rng
        self.level = level
        self.budget = max(work, 1)
        self.deadline = None if time_limit is None else time.monotonic() + time_limit
        items = level.links.entries / 2 + level.vertices + 1
        self.hurried = work / items < EVOLUTION.one_cycle_below
        self.thorough = work / items > EVOLUTION.population_above
        sweeps = max(3, work / items / EVOLUTION.work_per_sweep)
        self.sweeps = int(min(TUNING.refinement.most_sweeps, sweeps))
        # A guess, and then the mean of the tasks done.
        self.task_work = items * (EVOLUTION.task_depth + EVOLUTION.sweep_depth * self.sweeps)
        self.width = 1
        if work >= EVOLUTION.parallel_above:
            rounds = work / self.task_work / EVOLUTION.least_rounds
            self.width = int(min(max(2, rounds), EVOLUTION.widest))
        self.population: list[_Member] = []
        self.founders = 0
        self.is_founding = False
        self.urgent: deque[_Job] = deque()  # done whatever the budget
        self.under_way: deque[tuple[_Member | None, Task]] = deque()

    def evolve(self) -> Candidate:
        """A memetic search. The population shrinks as the budget runs out."""
        load_metis()
        self.is_founding = True
        self.founders = len(self.population) + 1
        self.urgent.append(_Job(Step.CREATE))
        return self._search()

    def improve(self, best: Candidate, effort: Effort) -> Candidate:
        """Improves one assignment. A global effort has the help of partitions from scratch."""
        is_global = effort is Effort.GLOBAL
        if self.hurried:
            return self._one_cycle(best, is_global)
        if self._is_perfect(best):
            return best
        self.population.append(member := _Member(best))
        if is_global and not self.thorough:
            load_metis()
            self.urgent.append(_Job(Step.CREATE, member))
        self.urgent.append(_Job(Step.MUTATE, member))
        return self.evolve() if is_global and self.thorough else self._search()

    def _one_cycle(self, best: Candidate, regroup: bool) -> Candidate:
        options = CycleOptions(sweeps=self.sweeps, heat=0.05, stiffness=0.2, patience=0)
        cycle = self.cycles.regroup if regroup else self.cycles.refine
        child = cycle(best.part, options)
        if child.score < best.score:
            return child
        return min(best, self.cycles.polish(best.part, replace(options, sweeps=0)))

    def _search(self) -> Candidate:
        operators, done = Operators(self.level, self.sweeps, self.thorough), 0
        cores = usable_cores() if self.budget >= EVOLUTION.fork_above else 1
        with Workers(operators.apply, cores) as workers:
            while not (done and self._is_late()):
                while len(self.under_way) < self.width and (job := self._next_job()):
                    parents = (job.member.best, *job.mates) if job.member else ()
                    task = Task(job.step, self.rng.below(2**30), parents)
                    self.under_way.append((job.member, task))
                    workers.submit(task)
                if not self.under_way:
                    break
                child, work = workers.take()
                if self._is_perfect(child):
                    return child
                done += 1
                self.cycles.work += work
                self.task_work = self.cycles.work / done
                self._admit(child, *self.under_way.popleft())
        return min(member.best for member in self.population)

    def _next_job(self) -> _Job | None:
        if self.urgent:
            return self.urgent.popleft()
        spent, population = self._spent(), self.population
        if spent >= 1:
            return None
        self.is_founding &= spent < EVOLUTION.founding and self.founders < EVOLUTION.population
        if self.is_founding or not population:
            self.founders += 1
            return _Job(Step.CREATE)
        population.sort(key=lambda member: member.best)
        del population[max(1, round(self.founders * (1 - spent))) :]
        i, j = sorted(self.rng.below(len(population)) for _ in range(2))
        if i == j:
            return _Job(Step.MUTATE, population[i])
        return _Job(Step.CROSS, population[i], (population[j].best,))

    def _admit(self, child: Candidate, member: _Member | None, task: Task) -> None:
        """If the member has improved since the task began, the two gains are merged."""
        if member is None:
            self.population.append(_Member(child))
            return
        if member not in self.population:  # it was dropped meanwhile, and may now be the best
            self.population.append(member)
        if child.score <= member.best.score:
            member.best, other = child, member.best
        else:
            other = child
        if other.score < task.parents[0].score and task.step is not Step.MERGE:
            self.urgent.append(_Job(Step.MERGE, member, (other,)))

    def _spent(self) -> float:
        """The fraction of the budget that will be gone after the tasks under way."""
        return (self.cycles.work + len(self.under_way) * self.task_work) / self.budget

    def _is_late(self) -> bool:
        return self.deadline is not None and time.monotonic() > self.deadline

    def _is_perfect(self, candidate: Candidate) -> bool:
        return not any(candidate.score) and not self.level.costs.repel

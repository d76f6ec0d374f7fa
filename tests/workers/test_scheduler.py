"""The pool's decisions, played against simulated workers on a simulated clock."""

import random
from dataclasses import dataclass, field

import pytest

from pytest_sealed_eval.workers.scheduler import Scheduler
from pytest_sealed_eval.workers.scheduler_state import GroupState

START_SECONDS = 0.05
ROUND_TRIP_SECONDS = 0.0001
TICK_SECONDS = 0.02


@dataclass
class History:
    sent: list = field(default_factory=list)
    batch_sizes: list = field(default_factory=list)
    spans: list = field(default_factory=list)
    seconds: float = 0.0

    @property
    def most_running(self):
        return max(sum(start <= at + 1e-9 < end for start, end in self.spans) for at, _ in self.spans)


def ready_group(scheduler, *, can_share=False):
    group = GroupState()
    scheduler.on_ready(scheduler.add_group(group), can_share=can_share)
    return group


def simulate(scheduler, jobs):
    """Run `jobs`, each a group and a duration, to the end."""
    history, now, events = History(), 0.0, []
    scheduler.submit([group for group, _ in jobs])
    while scheduler.has_work():
        plan = scheduler.plan(now)
        events += [(now + START_SECONDS, worker, None) for worker in plan.new_workers]
        for worker, batch in plan.batches:
            history.sent += batch
            history.batch_sizes.append(len(batch))
            free_at = [now + ROUND_TRIP_SECONDS] * (scheduler.concurrency if worker.group.shared else 1)
            for job_id in batch:
                free_at.sort()
                free_at[0] += jobs[job_id][1]
                events.append((free_at[0], worker, job_id))
                history.spans.append((free_at[0] - jobs[job_id][1], free_at[0]))

        events.sort(key=lambda event: event[0])
        now = min(events[0][0], now + TICK_SECONDS)
        while events and events[0][0] <= now:
            _, worker, job_id = events.pop(0)
            worker.last_heard = now
            if job_id is None:
                scheduler.on_ready(worker, can_share=False)
            else:
                scheduler.on_job_end(worker, job_id, now)
    history.seconds = now
    return history


def test_quick_jobs_travel_in_growing_batches_to_one_worker():
    scheduler = Scheduler(concurrency=64, cores=8)
    group = ready_group(scheduler)
    history = simulate(scheduler, [(group, 0.00001)] * 2000)
    assert history.batch_sizes[:5] == [1, 8, 64, 512, 1024]
    assert len(group.workers) == 1


@pytest.mark.parametrize("seconds", [0.01, 1])
def test_slow_jobs_get_as_many_workers_as_concurrency_allows(seconds):
    scheduler = Scheduler(concurrency=16, cores=2)
    group = ready_group(scheduler)
    history = simulate(scheduler, [(group, seconds)] * 200)
    assert len(group.workers) == history.most_running == 16
    assert history.seconds < 13 * seconds + 0.3


def test_a_long_run_of_quick_jobs_gets_the_idle_cores_and_no_more():
    scheduler = Scheduler(concurrency=64, cores=3)
    group = ready_group(scheduler)
    simulate(scheduler, [(group, 0.0004)] * 4000)
    assert len(group.workers) == 3


def test_no_worker_is_started_without_a_job_for_it():
    scheduler = Scheduler(concurrency=64, cores=2)
    group = ready_group(scheduler)
    simulate(scheduler, [(group, 1)] * 3)
    assert len(group.workers) == 3


@pytest.mark.parametrize(("starts_cold", "workers"), [(True, 1), (False, 2)])
def test_quick_jobs_get_an_idle_core_sooner_if_workers_are_forks(starts_cold, workers):
    scheduler = Scheduler(concurrency=4, cores=2)
    group = ready_group(scheduler)
    group.starts_cold = starts_cold
    simulate(scheduler, [(group, 0.0001)] * 2000)
    assert len(group.workers) == workers


def test_shared_jobs_fill_one_worker():
    scheduler = Scheduler(concurrency=8, cores=2)
    group = ready_group(scheduler, can_share=True)
    history = simulate(scheduler, [(group, 0.5)] * 20)
    assert history.batch_sizes == [8, 8, 4]
    assert len(group.workers) == 1


def test_quick_shared_jobs_travel_in_large_batches():
    scheduler = Scheduler(concurrency=4, cores=2)
    history = simulate(scheduler, [(ready_group(scheduler, can_share=True), 0.00001)] * 400)
    assert len(history.batch_sizes) < 10
    assert history.most_running == 4


@pytest.mark.parametrize("seed", range(10))
def test_every_job_is_sent_once_in_its_groups_order_and_within_concurrency(seed):
    chance = random.Random(seed)
    scheduler = Scheduler(concurrency=chance.randint(1, 6), cores=2)
    groups = [ready_group(scheduler, can_share=chance.random() < 0.5) for _ in range(2)]
    jobs = [(chance.choice(groups), chance.choice([0.00001, 0.005, 0.1])) for _ in range(60)]
    history = simulate(scheduler, jobs)
    assert sorted(history.sent) == list(range(60))
    assert history.most_running <= scheduler.concurrency
    for group in groups:
        sent = [job_id for job_id in history.sent if jobs[job_id][0] is group]
        assert sent == sorted(sent)


def test_two_groups_take_their_jobs_in_the_order_given():
    scheduler = Scheduler(concurrency=4, cores=2)
    first, second = (ready_group(scheduler, can_share=True) for _ in range(2))
    scheduler.submit([first, second, second, first, first])
    assert [batch for _, batch in scheduler.plan(0).batches] == [[0], [1], [2], [3]]


@pytest.fixture
def three_of_five_sent():
    scheduler = Scheduler(concurrency=3, cores=2)
    group = ready_group(scheduler, can_share=True)
    scheduler.submit([group] * 5)
    [(worker, _)] = scheduler.plan(0).batches
    return scheduler, worker


def batches_after_restart(scheduler):
    [replacement] = scheduler.plan(1).new_workers
    scheduler.on_ready(replacement, can_share=True)
    return [batch for _, batch in scheduler.plan(1).batches]


def test_a_dead_workers_other_jobs_start_again_first(three_of_five_sent):
    scheduler, worker = three_of_five_sent
    scheduler.on_exit(worker, lost_job=1)
    assert batches_after_restart(scheduler) == [[0, 2, 3]]


def test_after_a_crash_that_no_job_can_be_blamed_for_each_runs_alone(three_of_five_sent):
    scheduler, worker = three_of_five_sent
    scheduler.on_exit(worker, lost_job=None)
    assert batches_after_restart(scheduler) == [[0]]


def test_a_retired_worker_keeps_its_jobs_and_gets_no_more(three_of_five_sent):
    scheduler, worker = three_of_five_sent
    worker.retired = True
    scheduler.on_job_end(worker, 0, 1)
    assert batches_after_restart(scheduler) == [[3]]
    assert list(worker.jobs) == [1, 2]


def test_a_halt_drops_the_jobs_that_wait_or_come_back(three_of_five_sent):
    scheduler, worker = three_of_five_sent
    scheduler.halt()
    assert scheduler.has_work()
    scheduler.on_exit(worker, lost_job=0)
    assert not scheduler.has_work()


def test_the_rest_of_a_batch_that_turned_slow_goes_one_by_one():
    scheduler = Scheduler(concurrency=1, cores=1)
    group = ready_group(scheduler)
    scheduler.submit([group] * 20)
    [(worker, _)] = scheduler.plan(0).batches
    scheduler.on_job_end(worker, 0, 0.0001)
    assert scheduler.plan(0.0001).batches == [(worker, list(range(1, 9)))]
    scheduler.on_job_end(worker, 1, 1)
    scheduler.on_batch_cut(worker, list(worker.jobs), 1)
    assert scheduler.plan(1).batches == [(worker, [2])]


@pytest.mark.parametrize("seed", range(10))
def test_no_worker_gets_a_case_twice_and_memory_bounds_their_number(seed):
    chance = random.Random(seed)
    most = chance.randint(1, 5)
    scheduler = Scheduler(concurrency=chance.randint(1, 8), cores=2, most_workers=lambda: most)
    group = GroupState(keeps_state=True, starts_cold=chance.random() < 0.5)
    can_share = chance.random() < 0.5
    scheduler.add_group(group)
    cases = [f"c{chance.randrange(6)}" for _ in range(60)]
    scheduler.submit([group] * len(cases), cases)
    given, done = [], []
    for now in range(1000):
        given += [(worker, cases[job_id]) for worker, batch in scheduler.plan(now).batches for job_id in batch]
        assert len(group.workers) <= most
        for worker in list(group.workers):
            scheduler.on_ready(worker, can_share=can_share)
            for job_id in list(worker.jobs):
                scheduler.on_job_end(worker, job_id, now)
                if chance.random() < 0.2:
                    scheduler.pause(group, job_id, now + 2)
                else:
                    done.append(job_id)
            if worker.retired:
                scheduler.on_exit(worker, None)
    assert sorted(done) == list(range(len(cases)))
    assert len(set(given)) == len(given)


def test_a_worker_that_starts_cold_is_started_ahead_of_need_only_once_cases_repeat():
    scheduler = Scheduler(concurrency=1, cores=2)
    group = GroupState(keeps_state=True)
    worker = scheduler.add_group(group)
    scheduler.on_ready(worker, can_share=False)
    scheduler.submit([group], ["a"])
    assert not scheduler.plan(0).new_workers
    scheduler.on_job_end(worker, 0, 1)
    scheduler.submit([group] * 2, ["b", "a"])
    plan = scheduler.plan(1)
    assert (plan.batches, len(plan.new_workers)) == ([(worker, [0])], 1)


def test_jobs_that_fit_one_batch_are_shared_out_among_idle_workers():
    scheduler = Scheduler(2, 2)
    group = ready_group(scheduler)
    simulate(scheduler, [(group, 0.0004)] * 10_000)
    assert len(group.workers) == 2
    assert simulate(scheduler, [(group, 0.0004)] * 25).batch_sizes == [13, 12]

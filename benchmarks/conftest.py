"""Times each side of a comparison, and prints the table of ratios."""

import multiprocessing
import time
from collections import defaultdict
from statistics import geometric_mean, median

import pytest

OURS = "fastkernel"
SECONDS = 12  # a comparison takes as many rounds as fit, up to --rounds
WARM_UP = 1  # seconds; a first round quicker than this is mostly warming up
RACE = 0.8  # seconds; if one peer takes longer, the next must first keep up with it
TURN = 0.05  # seconds; quicker calls are repeated to fill a turn
SETTLE = 0.12  # seconds for the last side's idle threads to stop spinning

results = defaultdict(dict)  # [table][case][side] = {"seconds": ..., check: text, ...}


def pytest_addoption(parser):
    parser.addoption("--rounds", type=int, default=5, help="most turns for a side, after its first")


def _time(call, repeats=1):
    time.sleep(SETTLE)
    started = time.perf_counter()
    for _ in range(repeats):
        call()
    return (time.perf_counter() - started) / repeats


def _call_in_child(started, call):
    started.set()
    call()


def _ends_within(call, seconds):
    """Some peers need many minutes and cannot be interrupted, so this tries in a child process."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["sklearn.svm", __name__])
    started = context.Event()
    child = context.Process(target=_call_in_child, args=(started, call))
    child.start()
    assert started.wait(60)
    child.join(seconds + 0.2)
    in_time = not child.is_alive()
    child.kill()
    child.join()
    return in_time


@pytest.fixture
def compare(benchmark, request):
    """compare(table, case, {side: call}) returns a dict for each side, to note its checks in.

    The sides take turns, so that a change in the machine's speed touches them all. Each one's
    time is the median of its turns. A peer too slow for a second round is timed once.
    """

    def run(table, case, calls):
        first = {}
        for side, call in list(calls.items()):
            peers = [seconds for other, seconds in first.items() if other != OURS]
            if peers and min(peers) > RACE and not _ends_within(call, min(peers)):
                del calls[side]
            else:
                first[side] = _time(call)
        repeats = {side: 1 + int(TURN / seconds) for side, seconds in first.items()}
        cost = sum(first.values())
        turns = {side: [] if cost < WARM_UP else [seconds] for side, seconds in first.items()}
        rounds = min(int(SECONDS / cost), request.config.getoption("rounds"))

        def peers_turn():
            for side in list(calls)[1:] if rounds else ():
                turns[side].append(_time(calls[side], repeats[side]))
            time.sleep(SETTLE)

        def our_turn():
            for _ in range(repeats[OURS]):
                calls[OURS]()

        benchmark.group = table
        benchmark.pedantic(our_turn, setup=peers_turn, rounds=rounds or 2)
        turns[OURS] += [seconds / repeats[OURS] for seconds in benchmark.stats.stats.data]
        benchmark.extra_info |= {side: {"seconds": median(turns[side])} for side in calls}
        results[table][case] = benchmark.extra_info
        return benchmark.extra_info

    return run


def _cell(info):
    if info is None:
        return "slower"
    checks = ", ".join(value for key, value in info.items() if key != "seconds")
    return (
        f"{info['seconds'] * 1e3:,.{2 * (info['seconds'] < 0.1) + 2 * (info['seconds'] < 1e-4)}f}"
        + f" ({checks})" * bool(checks)
    )


def pytest_terminal_summary(terminalreporter):
    write = terminalreporter.write_line
    for table, cases in results.items():
        sides = list(dict.fromkeys(side for case in cases.values() for side in case))
        write(f"\n{table}\n\n| case | ratio | {' | '.join(sides)} |")
        write("|---" * (len(sides) + 2) + "|")
        ratios = []
        for name, case in cases.items():
            peers = [info["seconds"] for side, info in case.items() if side != OURS]
            ratios += [min(peers) / case[OURS]["seconds"]] if peers else []
            cells = " | ".join(_cell(case.get(side)) for side in sides)
            write(f"| {name} | {f'{ratios[-1]:.2f}' if peers else ''} | {cells} |")
        ratios = ratios or [float("nan")]
        write(f"\nGeometric mean {geometric_mean(ratios):.2f}, least {min(ratios):.2f}.")

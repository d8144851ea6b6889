"""Times each side of a comparison, and prints the table of ratios."""

import time
from collections import defaultdict
from statistics import geometric_mean

import pytest

OURS = "fastkernel"
SECONDS_PER_SIDE = 3
MOST_ROUNDS = 200
SETTLE = 0.3  # seconds for the last side's idle threads to stop spinning

results = defaultdict(lambda: defaultdict(dict))  # [table][case][side] = {"seconds": ..., ...}


@pytest.fixture
def measure(benchmark):
    """measure(table, case, side, call) returns the call's result, and a dict for its checks.

    Every side gets the same rule: the median of as many rounds as fit in three seconds.
    """

    def run(table, case, side, call):
        time.sleep(SETTLE)
        started = time.perf_counter()
        call()
        rounds = int(SECONDS_PER_SIDE / (time.perf_counter() - started))
        benchmark.group = f"{table}: {case}"
        result = benchmark.pedantic(call, rounds=min(max(rounds, 1), MOST_ROUNDS))
        benchmark.extra_info["seconds"] = benchmark.stats.stats.median
        results[table][case][side] = benchmark.extra_info
        return result, benchmark.extra_info

    return run


def _cell(info):
    if info is None:
        return "slower"
    checks = ", ".join(value for key, value in info.items() if key != "seconds")
    return f"{info['seconds'] * 1e3:,.{2 * (info['seconds'] < 0.1)}f}" + f" ({checks})" * bool(checks)


def pytest_terminal_summary(terminalreporter):
    write = terminalreporter.write_line
    for table, cases in results.items():
        sides = list(dict.fromkeys(side for case in cases.values() for side in case))
        write(f"\n{table}\n\n| case | ratio | {' | '.join(sides)} |")
        write("|---" * (len(sides) + 2) + "|")
        ratios = []
        for name, case in cases.items():
            peers = [info["seconds"] for side, info in case.items() if side != OURS]
            if peers and OURS in case:
                ratios.append(min(peers) / case[OURS]["seconds"])
                cells = " | ".join(_cell(case.get(side)) for side in sides)
                write(f"| {name} | {ratios[-1]:.2f} | {cells} |")
        if ratios:
            write(f"\nGeometric mean {geometric_mean(ratios):.2f}, least {min(ratios):.2f}.")

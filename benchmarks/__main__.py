"""Time kentroid beside its peers, and print the tables of docs/performance.md. Use an idle machine."""

import argparse
import os
from statistics import geometric_mean

from benchmarks import chart, hardware, scaling
from benchmarks.contenders import lineup
from benchmarks.timing import isolated, measure, table
from benchmarks.workloads import WORKLOADS

TASKS = ("lloyd", "seed", "fit", "index", "predict", "one row", "transform", "scaling", "start-up")


def race(task, X, k):
    """Our timings and the peers'."""
    sides = zip(lineup(task, X, k), (True, False), strict=True)
    return [{who: isolated(measure, run, X, k, ours) for who, run in side.items()} for side, ours in sides]


def milliseconds(timing):
    return f"{timing.seconds * 1e3:,.{3 if timing.seconds < 1e-3 else 1 if timing.seconds < 0.1 else 0}f}"


def against_fastest(task, data):
    rows, speed_ups, seconds = [], {}, {}
    for name, (X, k) in data.items():
        ours, peers = race(task, X, k)
        own, (who, peer) = ours["kentroid"], min(peers.items(), key=lambda entry: entry[1])
        speed_ups[name], seconds[name] = peer.seconds / own.seconds, own.seconds
        quality = f"{own.sse / peer.sse:.3f}" if peer.sse else ""
        rows.append(
            [name, milliseconds(own), f"{milliseconds(peer)} ({who})", f"{speed_ups[name]:.1f}x", quality]
        )
    rows.append(["geometric mean", "", "", f"{geometric_mean(speed_ups.values()):.1f}x", ""])
    columns = 5 if rows[0][-1] else 4
    header = ["Workload", "kentroid, ms", "Fastest peer, ms", "Speed-up", "SSE, ours over theirs"]
    table(header[:columns], [row[:columns] for row in rows])
    return speed_ups, seconds


def time_to_match(data):
    rows = []
    for name, (X, k) in data.items():
        ours, peers = race("index", X, k)
        for who, peer in peers.items():
            matches = [(own, steps) for steps, own in ours.items() if own.sse <= peer.sse]
            own, steps = min(matches, default=(None, None))
            result = (
                [milliseconds(own), str(steps), f"{peer.seconds / own.seconds:.1f}x"]
                if own
                else ["not reached", "", ""]
            )
            rows.append([name, who, milliseconds(peer), *result])
    table(["Workload", "Peer", "Peer, ms", "kentroid to that SSE, ms", "`max_iter`", "Speed-up"], rows)


def hardware_shares(data, seconds):
    peak, rows = isolated(hardware.peaks), []
    print(
        "Peaks, in 10⁹ a second:", ", ".join(f"{name} {rate / 1e9:.0f}" for name, rate in peak.items()), "\n"
    )
    for name, (X, k) in data.items():
        kind, *shares = isolated(hardware.shares, X, k, seconds[name], peak)
        shape = f"{X.shape[0]:,} × {X.shape[1]:,} {X.dtype}"
        rows.append([name, shape, str(k), kind, *(f"{share:.0%}" for share in shares)])
    table(["Workload", "Shape", "k", "Path", "Distances computed", "Arithmetic", "Memory"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=WORKLOADS)
    parser.add_argument("--chart", metavar="FILE", help="also draw the speed-ups")
    args = parser.parse_args()
    for pin in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):  # they would hold the peers to slow kernels
        os.environ.pop(pin, None)
    data, speed_ups = {name: (WORKLOADS[name][0](), WORKLOADS[name][1]) for name in args.workloads}, {}
    for task in args.tasks:
        print(f"## {task}\n")
        if task == "index":
            time_to_match(data)
        elif task in ("scaling", "start-up"):
            table(["Measure", "Result"], scaling.scaling() if task == "scaling" else scaling.start_up())
        else:
            speed_ups[task], seconds = against_fastest(task, data)
            if task == "lloyd":
                hardware_shares(data, seconds)
    if args.chart:
        chart.draw(speed_ups, args.chart)


if __name__ == "__main__":
    main()

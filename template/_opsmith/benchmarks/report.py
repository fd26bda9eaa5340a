"""Tables and a chart of a benchmark's results."""

import itertools
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure
from tabulate import tabulate

Results = dict[str, Any]


def label_of(case: dict[str, Any]) -> str:
    def show(value: Any) -> str:
        return "x".join(map(str, value)) if isinstance(value, tuple | list) else str(value)

    return " ".join(f"{name}={show(value)}" for name, value in case.items())


def rows_of(call: Results) -> list[dict[str, Any]]:
    rows = [
        {"pass": f"{name}, ms"}
        | {peer: f"{ms:.4f}" if ms < 1 else f"{ms:.2f}" for peer, ms in times.items()}
        | {"GB/s": f"{call['gb_per_s'][name]:.1f}"}
        | {"of copy_": f"{call['gb_per_s'][name] / call['copy_gb_per_s']:.1%}"}
        for name, times in call["ms"].items()
    ]
    rows.append({"pass": "peak, MiB"} | {peer: f"{x:.1f}" for peer, x in call["peak_mib"].items()})
    return [{"dtype": call["dtype"], "layout": call["layout"]} | rows[0], *rows[1:]]


def tables(results: Results) -> str:
    parts = [results["machine"]]
    for title, group in itertools.groupby(
        results["calls"], lambda call: f"{call['op']} {label_of(call['case'])}"
    ):
        calls = [*group]
        rows = [row for call in calls for row in rows_of(call)]
        parts.append(f"{title}\n{tabulate(rows, 'keys', stralign='right', disable_numparse=True)}")
        plans = {tuple(call["plan"]): call["layout"] for call in reversed(calls) if call["plan"]}
        for plan, layout in reversed(plans.items()):
            parts.append("\n  ".join([f"In {layout}:" if len(plans) > 1 else "The plan:", *plan]))
    host = [
        {"host time, us": f"{op}, {mode}"} | times
        for op, modes in results["host_us"].items()
        for mode, times in modes.items()
    ]
    return "\n\n".join([*parts, tabulate(host, "keys", floatfmt=".1f")])


def draw_chart(results: Results, path: Path) -> None:
    """A group of bars for each call, as shares of its slowest contender's time."""
    calls = results["calls"]
    times = [[*call["ms"].values()][-1] for call in calls]
    names = list(dict.fromkeys(name for group in times for name in group))
    figure = Figure(
        figsize=(9, 1 + sum(0.17 * len(group) + 0.2 for group in times)), layout="constrained"
    )
    axes = figure.subplots()
    tops = [0, *itertools.accumulate(len(group) + 1 for group in times)]
    for name in names:
        entries = [
            (top + [*group].index(name), group)
            for top, group in zip(tops, times, strict=False)
            if name in group
        ]
        widths = [group[name] / max(group.values()) for _, group in entries]
        bars = axes.barh([y for y, _ in entries], widths, 0.9, label=name)
        axes.bar_label(bars, [f" {group[name]:.3g}" for _, group in entries], fontsize=8)
    labels = [f"{c['op']}, {c['dtype']}, {c['layout']}\n{label_of(c['case'])}" for c in calls]
    middles = [top + (len(group) - 1) / 2 for top, group in zip(tops, times, strict=False)]
    axes.set_yticks(middles, labels, fontsize=8)
    axes.set(xticks=[], xlim=(0, 1.08), ylim=(tops[-1] - 1, -1), frame_on=False)
    figure.suptitle(f"Milliseconds for all passes. {results['machine']}", fontsize=10)
    figure.legend(loc="outside lower center", ncols=len(names), frameon=False)
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(path)

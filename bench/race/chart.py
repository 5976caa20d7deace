"""A picture of a suite's times: for each workload, a dot and a range for each engine."""

from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from engines import OURS, family_of, format_of
from results import Results

COLOURS = {
    "rowmark": "#d55e00",
    "duckdb": "#e6b800",
    "sail": "#56b4e9",
    "deltars": "#009e73",
    "spark": "#0072b2",
    "floor": "#999999",
}
MARKERS = {"iceberg3": "o", "delta": "^", "ducklake": "s", "parquet": "x"}


def save(results: Results, file: Path) -> None:
    workloads = [it for it, by_engine in results.outcomes.items() if any(by_engine.values())]
    figure = Figure(figsize=(9, 1.5 + 0.55 * len(workloads)), layout="constrained")
    axes = figure.add_subplot(xscale="log", xlabel="Seconds: median and range")
    for number, engine in enumerate(results.engines):
        offset = 0.8 * ((number + 0.5) / len(results.engines) - 0.5)
        colour, label = COLOURS[family_of(engine)], results.heading(engine)
        for row, workload in enumerate(workloads):
            if times := [it.seconds for it in results.completed(workload, engine)]:
                axes.plot([min(times), max(times)], [row + offset] * 2, color=colour, linewidth=1)
        axes.scatter(
            [results.seconds(it, engine) or float("nan") for it in workloads],
            [row + offset for row in range(len(workloads))],
            s=50 if engine in OURS else 25,
            color=colour,
            marker=MARKERS[format_of(engine)],
            label=label,
        )
    for row in range(0, len(workloads), 2):
        axes.axhspan(row - 0.5, row + 0.5, color="#f3f3f3", zorder=0)
    axes.set_yticks(range(len(workloads)), workloads)
    axes.set_ylim(len(workloads) - 0.5, -0.5)
    axes.xaxis.set_major_formatter(FuncFormatter(lambda seconds, _: f"{seconds:g}"))
    axes.grid(axis="x", color="#dddddd")
    axes.set_axisbelow(True)
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    # Text stays text, and the same figures give the same file.
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "rowmark"}):
        figure.savefig(file, metadata={"Date": None})

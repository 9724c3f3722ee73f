"""One-off partitions beside METIS, KaMinPar, Mt-KaHyPar, plain LDG and hashing.

    pip install kaminpar mtkahypar
    python benchmarks/static.py DATA [--efforts X ...] [--plot FILE.svg]

Each graph is split into 2, 8 and 32 parts at 3% imbalance. Cuts are recounted here, and shown as
ratios to METIS's; a star marks a part over its limit. Times are wall-clock, and include taking the
graph from networkx or its file. cutline, KaMinPar and Mt-KaHyPar get every core that this process
may use, so `taskset -c 0` compares them on one.

DATA/static holds graphs of Walshaw's archive (chriswalshaw.co.uk/partition), and PGPgiantcompo
from the 10th DIMACS Implementation Challenge.
"""

import argparse
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from functools import cache, partial
from pathlib import Path
from statistics import geometric_mean, median
from time import perf_counter
from typing import Any
from zlib import crc32

import kaminpar
import mtkahypar
import networkx as nx
from charts import new_axes, save
from rivals import cut_weight, metis, read_metis

from cutline import Engine, partition_graph
from cutline.model.processes import usable_cores

GRAPHS = ["add20", "3elt", "uk", "add32", "4elt", "memplus", "cti", "fe_body", "PGPgiantcompo"]
IMBALANCE = 0.03

Assignment = Mapping[int, Any]


def cutline(effort: float, path: Path, graph: nx.Graph, parts: int) -> Assignment:
    return partition_graph(graph, parts, imbalance=IMBALANCE, effort=effort).assignment


def kaminpar_strong(path: Path, graph: nx.Graph, parts: int) -> Assignment:
    loaded = kaminpar.load_graph(str(path), kaminpar.GraphFileFormat.METIS)
    solver = kaminpar.KaMinPar(usable_cores(), kaminpar.strong_context())
    return dict(enumerate(solver.compute_partition(loaded, parts, IMBALANCE)))


@cache
def mtkahypar_library() -> Any:
    return mtkahypar.initialize(usable_cores())


def mtkahypar_quality(path: Path, graph: nx.Graph, parts: int) -> Assignment:
    library = mtkahypar_library()
    context = library.context_from_preset(mtkahypar.PresetType.QUALITY)
    context.set_partitioning_parameters(parts, IMBALANCE, mtkahypar.Objective.CUT)
    context.logging = False
    loaded = library.create_graph(context, len(graph), graph.size(), list(graph.edges))
    return dict(enumerate(loaded.partition(context).get_partition()))


def plain_ldg(path: Path, graph: nx.Graph, parts: int) -> Assignment:
    engine = Engine(parts=parts, imbalance=IMBALANCE, repartition=False)
    for v in graph:
        engine.apply({"op": "vertex_add", "id": v, "links": [u for u in graph[v] if u < v]})
    return {int(name): part for name, part in engine.assignment().items()}


RIVALS: dict[str, Callable[[Path, nx.Graph, int], Assignment]] = {
    "METIS": lambda _, graph, parts: metis(graph, parts, IMBALANCE),
    "KaMinPar": kaminpar_strong,
    "Mt-KaHyPar": mtkahypar_quality,
    "LDG": plain_ldg,
    "hashing": lambda _, graph, parts: {v: crc32(b"%d" % v) % parts for v in graph},
}


def plot(points: dict[str, tuple[float, float]], path: Path) -> None:
    """Each method's seconds and cut."""
    axes = new_axes()
    ours = {name: point for name, point in points.items() if name not in RIVALS}
    rivals = {name: points[name] for name in ("METIS", "KaMinPar", "Mt-KaHyPar")}
    axes.plot(*zip(*ours.values(), strict=True), "o-", label="cutline, at each effort")
    axes.plot(*zip(*rivals.values(), strict=True), "s", color="black")
    for name, point in (ours | rivals).items():
        axes.annotate(name.removeprefix("effort "), point, (5, 5), textcoords="offset points")
    axes.set(xlabel="Median seconds", ylabel="Cut over METIS's", xscale="log")
    axes.xaxis.get_major_locator().set_params(subs=(1, 2, 5))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()
    axes.set_title(f"Cut against time on {usable_cores()} cores")
    axes.margins(x=0.1)
    axes.legend()
    save(axes, path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", default=GRAPHS)
    parser.add_argument("--efforts", nargs="+", type=float, default=[0.03, 0.05, 0.1, 0.3, 1])
    parser.add_argument("--plot", type=Path, help="needs matplotlib")
    options = parser.parse_args()
    methods = RIVALS | {f"effort {x:g}": partial(cutline, x) for x in options.efforts}
    ratios, times = defaultdict(list), defaultdict(list)
    print(" " * 18, *(f"{name:>11}" for name in methods))
    for name in options.only:
        path = options.data / "static" / f"{name}.graph"
        graph = read_metis(path)
        for parts in (2, 8, 32):
            limit = (1 + IMBALANCE) * math.ceil(len(graph) / parts)
            cuts, cells = {}, []
            for method, run in methods.items():
                began = perf_counter()
                part = run(path, graph, parts)
                times[method].append(perf_counter() - began)
                cuts[method] = cut_weight(graph, part)
                ratios[method].append(cuts[method] / cuts["METIS"])
                star = "*" if max(Counter(part.values()).values()) > limit else " "
                cells.append(f"{ratios[method][-1]:10.3f}{star}")
            print(f"{name:14}{parts:4}", *cells, flush=True)
    print(f"{'geometric mean':18}", *(f"{geometric_mean(ratios[m]):10.3f} " for m in methods))
    print(f"{'median seconds':18}", *(f"{median(times[m]):10.3f} " for m in methods))
    print(f"{'total seconds':18}", *(f"{sum(times[m]):10.2f} " for m in methods))
    if options.plot:
        plot({m: (median(times[m]), geometric_mean(ratios[m])) for m in methods}, options.plot)


if __name__ == "__main__":
    main()

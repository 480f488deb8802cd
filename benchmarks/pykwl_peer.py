"""Prints the seconds that pykwl takes for 2-FWL on graph6 pairs, and how many it separates.

pykwl's wheel needs Python 3.10, so this runs in an interpreter of its own.
"""

import sys
import time

import networkx as nx
import pykwl


def convert(graph):
    converted = pykwl.EdgeColoredGraph(False)
    for _ in graph:
        converted.add_node()
    for u, v in graph.edges:
        converted.add_edge(u, v)
    return converted


def separates(a, b):
    test = pykwl.WeisfeilerLeman(2)  # its colour table serves both graphs
    return test.compute_coloring(a)[1:] != test.compute_coloring(b)[1:]


graphs = [convert(graph) for path in sys.argv[1:] for graph in nx.read_graph6(path)]
separates(*graphs[:2])
start = time.perf_counter()
count = sum(map(separates, graphs[::2], graphs[1::2]))
print(time.perf_counter() - start, count)

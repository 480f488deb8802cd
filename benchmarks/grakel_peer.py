"""Add GraKeL's kernel matrices, and the seconds that each took, to a JSON document.

GraKeL does not load under NumPy 2.5, so this runs in the peers' interpreter. It reads `graphs`,
`rounds`, `repeats` and `kernels` from standard input, and wrote tests/wlkit/grakel_matrices.json.
"""

import json
import statistics
import sys
import time

import grakel

KERNEL_CLASSES = {
    "subtree": grakel.WeisfeilerLehman,
    "assignment": grakel.WeisfeilerLehmanOptimalAssignment,
}

document = json.load(sys.stdin)
graphs = [
    [dict(enumerate(graph["neighbors"])), dict(enumerate(graph["labels"]))]
    for graph in document["graphs"]
]
for kernel in document["kernels"]:
    durations = []
    for _ in range(document["repeats"]):
        start = time.perf_counter()
        peer = KERNEL_CLASSES[kernel["kind"]](
            n_iter=document["rounds"], normalize=kernel["normalize"]
        )
        matrix = peer.fit_transform(graphs)
        durations.append(time.perf_counter() - start)
    kernel.update(matrix=matrix.round(10).tolist(), seconds=statistics.median(durations))
json.dump(document | {"grakel": grakel.__version__}, sys.stdout, separators=(",", ":"))

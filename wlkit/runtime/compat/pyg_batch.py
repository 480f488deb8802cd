"""What PyG 2.8.1 has no public API for: batches of concatenated arrays, and layer caches."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor, nn
from torch_geometric.data import Batch, Data, HeteroData


class ConcatenatedBatch(Batch):  # type: ignore[misc]
    """Behaves as the result of `Batch.from_data_list`, without building each graph's `Data`.

    Needed until PyG has a public constructor for this; 2.8.1 has none. Indexing and
    `to_data_list` both go through the public method `get_example`.
    """

    def get_example(self, idx: int) -> Data:
        """Return the graph at index `idx`, with its nodes numbered from 0."""
        idx = range(self.num_graphs)[idx]
        first_node, end_node = self.ptr[idx : idx + 2].tolist()
        graph = Data() if "x" in self else Data(num_nodes=end_node - first_node)
        for name, offsets in self._slice_dict.items():
            rows = slice(*offsets[idx : idx + 2].tolist())
            is_index = name == "edge_index"
            graph[name] = self[name][:, rows] - first_node if is_index else self[name][rows]
        return graph


def build_batch(
    values: Mapping[str, Any], offsets: Mapping[str, Tensor], graph_index: Tensor, ptr: Tensor
) -> Batch:
    """Build a batch in which graph i has rows `offsets[name][i:i + 2]` of `values[name]`.

    `graph_index`, shape [node_count], and `ptr`, shape [graph_count + 1], delimit the nodes.
    """
    batch = ConcatenatedBatch(**values, batch=graph_index, ptr=ptr)
    batch._slice_dict = dict(offsets)  # under PyG's name, because published models read it
    if "x" not in values:
        batch.num_nodes = len(graph_index)
    return batch


def build_hetero_batch(stores: Mapping[Any, Mapping[str, Any]], graph_count: int) -> Batch:
    """Build a batch of `HeteroData` from each type's concatenated tensors, `batch` and `ptr`."""
    batch = Batch(_base_cls=HeteroData)
    for key, store in stores.items():
        batch[key].update(store)
    batch._num_graphs = graph_count
    return batch


def clear_layer_cache(layer: nn.Module) -> None:
    """Turn off `cached=True` in a PyG layer, and delete the graph that it has stored."""
    attributes = vars(layer)
    attributes.update({key: None for key in attributes if key.startswith("_cached")}, cached=False)

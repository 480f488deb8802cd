"""Each PyG convolution, aggregation, norm and global pooling, in a small model."""

import inspect
from functools import partial

import torch
from torch import nn
from torch_geometric import nn as geo
from torch_geometric.utils import sort_edge_index

WIDTH = 8

# Base classes, and layers that need heterogeneous graphs, meshes or a compiled extension.
EXCLUDED_LAYERS = """
    MessagePassing Aggregation HGTConv HeteroConv HANConv MeshCNNConv CuGraphSAGEConv CuGraphGATConv
    CuGraphRGCNConv FusedGATConv GravNetConv DynamicEdgeConv XConv SplineConv PANConv
""".split()  # noqa: SIM905


def build_mlp(in_channels=WIDTH, out_channels=WIDTH):
    return nn.Sequential(
        nn.Linear(in_channels, out_channels), nn.Tanh(), nn.Linear(out_channels, out_channels)
    )


def get_layer_arguments(name, width):
    """Return constructor arguments for the PyG layer `name`, with `width` channels."""
    degrees = torch.tensor([0, 4, 8, 4])
    defaults = {"in_channels": width, "out_channels": width, "channels": width, "alpha": 0.1}
    defaults |= {"K": 3, "k": 3, "num_layers": 2, "num_relations": 2, "dim": 3, "kernel_size": 2}
    defaults |= {"deg": degrees, "hidden_channels": 4, "num_types": 2, "groups": 2, "q": 0.25}
    defaults |= {
        "nn": build_mlp(width, width),
        "conv": geo.GINConv(build_mlp(width, width), train_eps=True),
    }
    defaults |= {"processing_steps": 2, "max_num_elements": 8, "patch_size": 2, "edge_dim": 3}
    scalers = ["identity", "amplification", "attenuation"]
    overrides = {
        "SignedConv": {"out_channels": width // 2, "first_aggr": True},
        "NNConv": {"nn": build_mlp(3, width * width)},
        "GINEConv": {"edge_dim": 3},
        "EdgeConv": {"nn": build_mlp(2 * width, width)},
        "PNAConv": {"aggregators": ["mean", "min", "max", "std"], "scalers": scalers},
        "DirGNNConv": {"conv": geo.SAGEConv(width, width)},
        "PointGNNConv": {
            "mlp_h": build_mlp(WIDTH, 3),
            "mlp_f": build_mlp(WIDTH + 3),
            "mlp_g": build_mlp(),
        },
        "HEATConv": dict.fromkeys(
            ["num_node_types", "num_edge_types", "edge_type_emb_dim", "edge_attr_emb_dim"], 2
        ),
        "MultiAggregation": {"aggrs": ["sum", "max", "softmax"]},
        "DegreeScalerAggregation": {"aggr": ["mean", "max"], "scaler": scalers},
        "AttentionalAggregation": {"gate_nn": build_mlp(width, 1)},
        "EquilibriumAggregation": {"num_layers": [4]},
        "DeepSetsAggregation": {"local_nn": build_mlp(), "global_nn": build_mlp()},
        "SoftmaxAggregation": {"learn": True},
        "MLPAggregation": {"num_layers": 1},
        "PowerMeanAggregation": {"p": 2.0},
    }.get(name, {})
    parameters = inspect.signature(getattr(geo, name).__init__).parameters
    required = [key for key, p in parameters.items() if p.default is p.empty and key in defaults]
    return {key: defaults[key] for key in required} | overrides


def build_layer(name, width=WIDTH):
    return getattr(geo, name)(**get_layer_arguments(name, width))


class LayerWrapper(nn.Module):
    """Applies the PyG layer `name` to node states that depend on the graph's structure."""

    def __init__(self, name, in_channels):
        super().__init__()
        self.name = name
        self.encoder, self.conv = nn.Linear(in_channels, WIDTH), geo.GraphConv(WIDTH, WIDTH)
        self.layer = getattr(geo, name) if name.startswith("global") else build_layer(name)

    def forward(self, x, edge_index, batch):
        x = self.conv(self.encoder(x).tanh(), edge_index).tanh()
        return self.apply_layer(x, edge_index, batch).tanh()


class ConvWrapper(LayerWrapper):
    def apply_layer(self, x, edge_index, batch):
        arc_count = edge_index.shape[1]
        available = {
            "x": x[:, None] if self.name == "DNAConv" else x,
            "x_0": x,
            "pos": x[:, :3],
            "normal": x[:, 3:6],
            "batch": batch,
            "node_type": torch.zeros_like(batch),
            "edge_type": edge_index.new_zeros(arc_count),
        }
        available |= dict.fromkeys(["edge_index", "pos_edge_index", "neg_edge_index"], edge_index)
        available["hyperedge_index"] = edge_index
        if self.name == "WLConv":
            return self.layer(torch.zeros_like(batch), edge_index)[:, None] * x
        if self.name in ("NNConv", "GINEConv", "GMMConv", "PDNConv", "HEATConv"):
            available["edge_attr"] = x[edge_index[0], :3]
        parameters = inspect.signature(self.layer.forward).parameters
        return self.layer(**{key: available[key] for key in parameters if key in available})


class AggregationWrapper(LayerWrapper):
    def apply_layer(self, x, edge_index, batch):
        sources, targets = sort_edge_index(edge_index, sort_by_row=False)
        return self.layer(x[sources], targets, dim_size=len(x)).flatten(1)


class NormWrapper(LayerWrapper):
    def apply_layer(self, x, edge_index, batch):
        available = {"x": x, "batch": batch, "type_vec": torch.zeros_like(batch), "msg": x.flip(1)}
        parameters = inspect.signature(self.layer.forward).parameters
        return self.layer(**{key: available[key] for key in parameters if key in available})


class PoolingWrapper(LayerWrapper):
    def apply_layer(self, x, edge_index, batch):
        return self.layer(x, batch)


class ThreeLayerNet(nn.Module):
    def __init__(self, build_conv, in_channels, activation=torch.relu, width=WIDTH):
        super().__init__()
        self.encoder, self.activation = nn.Linear(in_channels, width), activation
        self.convs = nn.ModuleList(build_conv() for _ in range(3))

    def forward(self, x, edge_index, batch):
        x = self.encoder(x)
        for conv in self.convs:
            options = {"batch": batch} if isinstance(conv, geo.GPSConv) else {}
            x = self.activation(conv(x, edge_index, **options))
        return geo.global_add_pool(x, batch)


def _list_class_names(package):
    return [name for name in package.__all__ if inspect.isclass(getattr(package, name))]


FACTORIES = {
    name: partial(wrapper, name)
    for wrapper, names in (
        (ConvWrapper, _list_class_names(geo.conv)),
        (AggregationWrapper, _list_class_names(geo.aggr)),
        (NormWrapper, _list_class_names(geo.norm)),
        (PoolingWrapper, [name for name in geo.pool.__all__ if name.startswith("global")]),
    )
    for name in names
    if name not in EXCLUDED_LAYERS
}

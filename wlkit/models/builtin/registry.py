"""The built-in models by name. A new model needs one module in `layers` and one entry here."""

from wlkit.errors import InputError, suggest_name
from wlkit.models.builtin.layers import (
    autoencoder,
    gat,
    gcn,
    geometric,
    gin,
    ppgn,
    recurrent,
    sage,
    sampling,
    spatial,
    spectral,
    temporal,
)
from wlkit.models.builtin.stack import Architecture

REGISTRY: dict[str, Architecture] = {
    "gin": gin.GIN,
    "gin-0": gin.GIN_0,
    "gcn": gcn.GCN,
    "gcn-mean": gcn.GCN_MEAN,
    "sage-max": sage.SAGE_MAX,
    "sage-mean": sage.SAGE_MEAN,
    "sage-lstm": sage.SAGE_LSTM,
    "sage-sampled": sampling.SAGE_SAMPLED,
    "gat": gat.GAT,
    "gatv2": gat.GAT_V2,
    "mlp": gin.MLP,
    "ppgn": ppgn.PPGN,
    "cheb": spectral.CHEB,
    "cheb-lmax": spectral.CHEB_LMAX,
    "cayley": spectral.CAYLEY,
    "spectral-cnn": spectral.SPECTRAL_CNN,
    "fastgcn": sampling.FASTGCN,
    "mpnn": spatial.MPNN,
    "ggnn": recurrent.GGNN,
    "recgnn": recurrent.RECGNN,
    "nn4g": spatial.NN4G,
    "dcnn": spatial.DCNN,
    "dgc": spatial.DGC,
    "gae": autoencoder.GAE,
    "vgae": autoencoder.VGAE,
    "stgnn": temporal.STGNN,
}
GEOMETRIC_REGISTRY = {
    "schnet": geometric.SCHNET,
    "dimenet": geometric.DIMENET,
    "egnn": geometric.EGNN,
}


def get_architecture(name: str) -> Architecture:
    """Return the architecture registered as `name`, ignoring case."""
    architectures = REGISTRY | GEOMETRIC_REGISTRY
    if name.lower() not in architectures:
        raise InputError(
            f"unknown model {name!r}. {suggest_name(name, architectures)} "
            "Specify your own model as file.py:factory"
        )
    return architectures[name.lower()]

"""The forms in which a dense model may expect its adjacency matrix."""

from typing import get_args

import torch
from torch import Tensor

from wlkit.errors import InputError
from wlkit.records.inputs import AdjacencyForm


def convert_adjacency(adj: Tensor, mask: Tensor, form: AdjacencyForm) -> Tensor:
    """Convert `adj`, shape [graphs, n, n], to `form`. `mask`, shape [graphs, n], marks nodes."""
    if form.endswith("loops"):
        adj = adj + torch.diag_embed(mask.to(adj.dtype))
    if form in ("plain", "loops"):
        return adj
    degrees = adj.sum(-1, keepdim=True)
    degrees = degrees + (degrees == 0)
    return adj / degrees if form.startswith("row") else adj / (degrees * degrees.mT).sqrt()


def infer_adjacency_form(adj: Tensor) -> AdjacencyForm:
    """Return the form of an example's `adj`. Entries that fit no form are edge weights."""
    adj = adj.detach().to_dense().cpu().double()
    if adj.ndim not in (2, 3) or adj.shape[-1] != adj.shape[-2]:
        raise InputError(f"the example's adj must be square; got shape {tuple(adj.shape)}")
    adj = adj.reshape(-1, *adj.shape[-2:])
    edges = ((adj != 0) & ~torch.eye(adj.shape[-1], dtype=torch.bool)).double()
    mask = (adj != 0).any(-1)
    forms: list[AdjacencyForm] = [
        form
        for form in get_args(AdjacencyForm)
        if torch.allclose(convert_adjacency(edges, mask, form), adj, atol=1e-4)
    ]
    if len(forms) > 1 and forms[0] not in ("plain", "loops"):
        raise InputError(
            "the example's adj fits both symmetric and row normalisation; "
            "give an example in which two neighbours differ in degree"
        )
    return forms[0] if forms else "plain"

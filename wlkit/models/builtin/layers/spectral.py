"""Spectral layers, which filter by the eigenvalues of the normalised Laplacian."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.nn import ChebConv
from torch_geometric.utils import get_laplacian

from wlkit.models.builtin.layers.dense import iter_dense_groups, iter_laplacians
from wlkit.models.builtin.stack import Architecture, ConvLayer, StackOptions
from wlkit.models.inputs import GraphTensors
from wlkit.runtime.kernels import Array
from wlkit.spectral import EIGENVALUE_TOLERANCE, Profile, average_within_eigenspaces

CHEBYSHEV_TERMS = 3
CAYLEY_ORDER = 2
FREQUENCIES = 8


class ChebyshevLayer(ConvLayer):
    """A ChebNet layer. λmax is 2, or each graph's largest eigenvalue if `per_graph_lambda_max`."""

    def __init__(
        self, channels: int, options: StackOptions, per_graph_lambda_max: bool = False
    ) -> None:
        super().__init__(options)
        self.conv = ChebConv(channels, options.hidden, CHEBYSHEV_TERMS, normalization="sym")
        self.per_graph_lambda_max = per_graph_lambda_max

    def propagate(self, x: Tensor, graphs: GraphTensors) -> Tensor:
        lambda_max = x.new_full((graphs.num_graphs,), 2.0)
        if self.per_graph_lambda_max:
            # Use ChebConv's Laplacian, which has no self-loops, symmetrised if it is directed.
            index, weight = get_laplacian(
                graphs.edge_index, None, "sym", torch.float64, len(graphs.x)
            )
            for nodes, dense in iter_dense_groups(
                graphs._replace(edge_index=index), weight[:, None], values_per_pair=8
            ):
                max_eigenvalue = torch.linalg.eigvalsh(dense[..., 0] + dense[..., 0].mT)[:, -1] / 2
                lambda_max[graphs.batch[nodes[:, 0]]] = max_eigenvalue.to(x.dtype)
        return self.conv(x, graphs.edge_index, batch=graphs.batch, lambda_max=lambda_max)


class SpectralConv(nn.Module):
    """A spectral layer h' = Σ_s U diag(Φ_s(λ)) U' h W_s with custom frequency profiles Φ_s.

    It is called like a PyG layer, with `(x, edge_index, batch=None)`.

    Parameters
    ----------
    in_channels, out_channels : int
        The widths of its input and output.
    *profiles : callable
        Each maps a NumPy array of eigenvalues to the gains.

    Examples
    --------
    >>> low_pass = SpectralConv(3, 8, lambda eigenvalues: 1 - eigenvalues / 2)
    >>> low_pass(torch.ones(2, 3), torch.tensor([[0, 1], [1, 0]])).shape
    torch.Size([2, 8])
    """

    def __init__(self, in_channels: int, out_channels: int, *profiles: Profile) -> None:
        super().__init__()
        self.in_channels, self.profiles = in_channels, profiles
        self.linear = nn.Linear(len(profiles) * in_channels, out_channels)

    def forward(self, x: Tensor, edge_index: Tensor, batch: Tensor | None = None) -> Tensor:
        def compute_gains(eigenvalues: Tensor) -> list[Tensor]:
            rows = eigenvalues.cpu().numpy()
            profile_gains = [
                np.stack([np.broadcast_to(p(row), row.shape) for row in rows])
                for p in self.profiles
            ]
            return [torch.as_tensor(gain).to(eigenvalues) for gain in profile_gains]

        batch = edge_index.new_zeros(x.shape[-2]) if batch is None else batch
        graphs = GraphTensors(x, edge_index, x, batch, int(batch.max()) + 1)
        return self.linear(_apply_filters(x, graphs, compute_gains, len(self.profiles)))


def _apply_filters(
    x: Tensor,
    graphs: GraphTensors,
    compute_gains: Callable[[Tensor], Sequence[Tensor]],
    filter_count: int,
) -> Tensor:
    """Filter `x` [..., nodes, channels] with each filter, and concatenate along the channels.

    `compute_gains` maps eigenvalues [graphs, n] to `filter_count` tensors of that shape.
    """
    out = x.new_zeros(*x.shape[:-1], filter_count * x.shape[-1])
    for nodes, laplacian in iter_laplacians(graphs):
        eigenvalues, basis = torch.linalg.eigh(laplacian)
        basis = basis.to(x.dtype)
        spectrum = torch.einsum("gnf,...gnc->...gfc", basis, x[..., nodes, :])
        filtered = torch.cat(
            [gain.to(x.dtype)[..., None] * spectrum for gain in compute_gains(eigenvalues)], -1
        )
        out[..., nodes, :] = torch.einsum("gnf,...gfc->...gnc", basis, filtered)
    return out


class FilterBankLayer(ConvLayer):
    """A linear map of `filter_count` filtered copies of the input."""

    filter_count: int

    def __init__(self, channels: int, options: StackOptions) -> None:
        super().__init__(options)
        self.linear = nn.Linear(self.filter_count * channels, options.hidden)

    def compute_gains(self, eigenvalues: Tensor) -> list[Tensor]:
        """Return each filter's gains at `eigenvalues`, all of shape [graphs, n]."""
        raise NotImplementedError

    def propagate(self, x: Tensor, graphs: GraphTensors) -> Tensor:
        return self.linear(_apply_filters(x, graphs, self.compute_gains, self.filter_count))


class CayleyLayer(FilterBankLayer):
    """A CayleyNet layer with a learned spectral zoom."""

    filter_count = 1 + 2 * CAYLEY_ORDER

    def __init__(self, channels: int, options: StackOptions) -> None:
        super().__init__(channels, options)
        self.zoom = nn.Parameter(torch.ones(()))

    def compute_gains(self, eigenvalues: Tensor) -> list[Tensor]:
        angle = 2 * torch.atan2(-torch.ones_like(eigenvalues), self.zoom * eigenvalues)
        orders = range(1, CAYLEY_ORDER + 1)
        return [
            torch.ones_like(angle),
            *(f(r * angle) for r in orders for f in (torch.cos, torch.sin)),
        ]


class SpectralCnnLayer(FilterBankLayer):
    """One weight matrix per low frequency. A repeated eigenvalue uses the mean of its matrices."""

    filter_count = FREQUENCIES

    def compute_gains(self, eigenvalues: Tensor) -> list[Tensor]:
        is_equal = (
            (eigenvalues[:, : self.filter_count, None] - eigenvalues[:, None]).abs()
            < EIGENVALUE_TOLERANCE
        ).double()
        gains = list((is_equal / is_equal.sum(-1, keepdim=True)).unbind(1))
        return gains + [torch.zeros_like(eigenvalues)] * (self.filter_count - len(gains))


def _compute_chebyshev_response(
    fixed_lambda_max: float | None, eigenvalues: Array, degree: float
) -> list[Array]:
    lambda_max = fixed_lambda_max or (
        eigenvalues[-1] if eigenvalues[-1] > EIGENVALUE_TOLERANCE else 2
    )
    return list(
        np.polynomial.chebyshev.chebvander(2 * eigenvalues / lambda_max - 1, CHEBYSHEV_TERMS - 1).T
    )


def _compute_cayley_response(eigenvalues: Array, degree: float) -> list[Array]:
    powers = [((eigenvalues - 1j) / (eigenvalues + 1j)) ** r for r in range(1, CAYLEY_ORDER + 1)]
    return [eigenvalues**0, *(part for power in powers for part in (power.real, power.imag))]


def _compute_spectral_cnn_response(eigenvalues: Array, degree: float) -> list[Array]:
    return list(average_within_eigenspaces(eigenvalues, np.eye(FREQUENCIES, len(eigenvalues))))


CHEB = Architecture(
    "H' = σ(Σ T_k(L − I) H W_k), k < 3",
    "Defferrard, Bresson and Vandergheynst 2016",
    ChebyshevLayer,
    within_1wl=True,
    frequency_response=partial(_compute_chebyshev_response, 2.0),
)
CHEB_LMAX = Architecture(
    "H' = σ(Σ T_k(2L / λmax − I) H W_k), k < 3",
    "Defferrard, Bresson and Vandergheynst 2016",
    partial(ChebyshevLayer, per_graph_lambda_max=True),
    frequency_response=partial(_compute_chebyshev_response, None),
)
CAYLEY = Architecture(
    "H' = σ(H W_0 + Re Σ ((zL − i) / (zL + i))^r H W_r), r = 1, 2",
    "Levie et al. 2019",
    CayleyLayer,
    within_1wl=True,
    frequency_response=_compute_cayley_response,
)
SPECTRAL_CNN = Architecture(
    "H' = σ(Σ u_k u_k' H W_k), over the 8 lowest eigenvectors",
    "Bruna et al. 2014",
    SpectralCnnLayer,
    frequency_response=_compute_spectral_cnn_response,
)

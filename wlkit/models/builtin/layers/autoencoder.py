"""Graph autoencoders: a GCN encoder and an inner-product decoder that scores links."""

from dataclasses import replace

import torch
from torch import Tensor, nn
from torch_geometric.nn import GCNConv, InnerProductDecoder
from torch_geometric.utils import scatter

from wlkit.graphs import Graph
from wlkit.models.builtin.layers.gcn import GcnLayer
from wlkit.models.builtin.stack import Architecture, LayerStack, StackOptions
from wlkit.models.inputs import GraphTensors
from wlkit.wl import rules


class Autoencoder(nn.Module):
    """A graph autoencoder (GAE). Its last node state is the latent vector z."""

    def __init__(self, options: StackOptions) -> None:
        super().__init__()
        self.before = (
            LayerStack(GcnLayer, replace(options, layers=options.layers - 1))
            if options.layers > 1
            else None
        )
        self.width = options.hidden if self.before else options.in_channels
        self.mean = GCNConv(self.width, options.hidden, add_self_loops=False)
        self.decoder = InnerProductDecoder()

    def _encode(self, graphs: GraphTensors) -> list[Tensor]:
        """Return the input features followed by each layer's node states."""
        states = [graphs.x, *(self.before(graphs) if self.before else [])]
        return [*states, self.mean(states[-1], graphs.edge_index)]

    def forward(self, graphs: GraphTensors) -> list[Tensor]:
        return self._encode(graphs)[1:]

    def link_logits(self, latent: Tensor, links: Tensor) -> Tensor:
        """Return one logit for each node pair in `links` [2, pairs]."""
        return self.decoder(latent, links, sigmoid=False)

    def reconstruction_loss(self, graphs: GraphTensors) -> Tensor:
        return self._compute_link_loss(self(graphs)[-1], graphs)

    def _compute_link_loss(self, latent: Tensor, graphs: GraphTensors) -> Tensor:
        """Return the cross-entropy on the arcs and on negative samples.

        Each arc gets one random target in its own graph. Samples that are arcs are discarded.
        """
        arcs, node_count = graphs.edge_index, len(latent)
        sizes = scatter(torch.ones_like(graphs.batch), graphs.batch)
        graph_index = graphs.batch[arcs[0]]
        local_targets = torch.randint_like(graph_index, 2**62) % sizes[graph_index]
        random_targets = (sizes.cumsum(0) - sizes)[graph_index] + local_targets
        is_non_arc = ~torch.isin(
            arcs[0] * node_count + random_targets, arcs[0] * node_count + arcs[1]
        )
        negative = self.link_logits(latent, torch.stack([arcs[0], random_targets])[:, is_non_arc])
        losses = [nn.functional.softplus(x) for x in (-self.link_logits(latent, arcs), negative)]
        return torch.stack([loss.sum() / max(len(loss), 1) for loss in losses]).sum()


class VariationalAutoencoder(Autoencoder):
    """A VGAE. Its last node state is the mean of z; the loss and `sample` draw z at random."""

    def __init__(self, options: StackOptions) -> None:
        super().__init__(options)
        self.log_spread = GCNConv(self.width, options.hidden, add_self_loops=False)

    def _sample_latent(self, graphs: GraphTensors) -> tuple[Tensor, Tensor]:
        """Return a sample of z [nodes, hidden] and the KL divergence from the standard normal."""
        *_, hidden, mean = self._encode(graphs)
        log_std = self.log_spread(hidden, graphs.edge_index).clamp(max=10)
        divergence = (mean.square() + (2 * log_std).exp() - 1 - 2 * log_std).sum(1).mean() / 2
        return mean + torch.randn_like(mean) * log_std.exp(), divergence

    def reconstruction_loss(self, graphs: GraphTensors) -> Tensor:
        latent, divergence = self._sample_latent(graphs)
        kl_term = divergence * graphs.num_graphs / len(latent)
        return self._compute_link_loss(latent, graphs) + kl_term

    @torch.no_grad()
    def sample(self, graphs: GraphTensors) -> Graph:
        """Sample a graph on each input graph's nodes, with the decoder's edge probabilities."""
        sizes, edges, start = graphs.batch.bincount(minlength=graphs.num_graphs).tolist(), [], 0
        for latent in self._sample_latent(graphs)[0].split(sizes):
            edges.append(self.decoder.forward_all(latent).bernoulli().triu(1).nonzero() + start)
            start += len(latent)
        return Graph.from_edges(sizes, torch.cat(edges).cpu().numpy())


_PAPER = "Kipf and Welling 2016"
GAE = Architecture(
    "Z = GCN(X), Â = sigmoid(Z Z')",
    _PAPER,
    body=Autoencoder,
    rule=rules.NORMALIZED,
    self_loops=True,
)
VGAE = replace(
    GAE, equation="Z ~ N(GCN_μ(X), GCN_σ(X)²), Â = sigmoid(Z Z')", body=VariationalAutoencoder
)

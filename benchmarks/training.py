"""Ten-fold GIN training, compared with the loop that a PyG user would write."""

from statistics import geometric_mean

import torch
from torch import nn
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader
from torch_geometric.nn import GINConv, global_add_pool

import wlkit
from benchmarks.measure import DATA, measure_seconds
from wlkit.data.datasets import apply_node_features, choose_default_features, load_dataset
from wlkit.data.features import encode_labels
from wlkit.data.folds import make_stratified_folds
from wlkit.graphs import ReadOptions

DATASETS = ("NCI1", "PROTEINS", "IMDB-BINARY")
WIDTH = 64


class StockGin(nn.Module):
    """wlkit's default GIN, built from stock PyG layers."""

    def __init__(self, in_channels, class_count):
        super().__init__()

        def build_block(width):
            return nn.Linear(width, WIDTH), nn.BatchNorm1d(WIDTH), nn.ReLU()

        widths = (in_channels, WIDTH, WIDTH, WIDTH)
        self.convs = nn.ModuleList(
            GINConv(nn.Sequential(*build_block(w), *build_block(WIDTH)), train_eps=True)
            for w in widths
        )
        self.head = nn.Linear(4 * WIDTH, class_count)

    def forward(self, data):
        x, pooled = data.x, []
        for conv in self.convs:
            x = conv(x, data.edge_index)
            pooled.append(global_add_pool(x, data.batch, data.num_graphs))
        return self.head(torch.cat(pooled, 1))


def run_stock_loop(items, folds, epochs, device):
    """Train each fold without evaluation. wlkit's time includes validation, scores and ceilings."""
    for fold in folds:
        model = StockGin(items[0].num_features, 2).to(device)
        optimizer = torch.optim.Adam(model.parameters(), 0.01)
        loader = DataLoader([items[i] for i in fold.train], batch_size=32, shuffle=True)
        for _ in range(epochs):
            for batch in loader:
                batch = batch.to(device)
                optimizer.zero_grad()
                loss = nn.functional.cross_entropy(model(batch), batch.y)
                loss.backward()
                optimizer.step()
        loss.item()


def time_dataset(name, device, epochs, stock_epochs):
    """Return the seconds of the stock loop and of wlkit for `epochs` epochs of ten folds."""
    data = load_dataset(DATA / f"tu/{name}.zip", None, ReadOptions())
    targets = data.task.targets
    graphs = apply_node_features(
        data.graphs, choose_default_features(data.graphs.node_labels), None
    )
    features = encode_labels(graphs.node_labels)
    folds = make_stratified_folds(targets, 10, 0)
    items = [
        Data(
            torch.tensor(features.lookup_rows(g.node_labels)[g.node_labels.codes]).float(),
            torch.tensor(g.arcs.T.astype(int)),
            y=torch.tensor([y]),
        )
        for g, y in zip(graphs, targets, strict=True)
    ]

    def run_wlkit(epoch_count):
        wlkit.cross_validate(
            data.graphs, classes=targets, epochs=epoch_count, dropout=0, device=device
        )

    run_stock_loop(items, folds[:1], 1, device)
    stock_seconds = measure_seconds(
        lambda: run_stock_loop(items, folds, stock_epochs, device), 1, warm_up=False
    )
    run_wlkit(4)  # enough to start the workers
    return stock_seconds * epochs / stock_epochs, measure_seconds(
        lambda: run_wlkit(epochs), 1, warm_up=False
    )


def time_all_datasets(device):
    """Return the timings of each data set, and their geometric means.

    On a GPU the stock loop runs 3 epochs and is extrapolated, since all its epochs cost the same.
    """
    epochs = (10, 10) if device == "cpu" else (100, 3)
    seconds_by_dataset = {name: time_dataset(name, device, *epochs) for name in DATASETS}
    return seconds_by_dataset, [
        geometric_mean(column) for column in zip(*seconds_by_dataset.values(), strict=True)
    ]

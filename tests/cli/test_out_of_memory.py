"""Running out of memory is a size error with status 2, and never a verdict on the model."""

import errno

import pytest
import torch

from wlkit.runtime.user_code.errors import is_out_of_memory

MODEL = """
import torch
from torch_geometric.nn import GIN

class Model(GIN):
    def forward(self, x, edge_index):
        if {condition}:
            torch.empty(2**60, dtype=torch.uint8)
        return super().forward(x, edge_index)

def build(in_channels):
    return Model(in_channels, 4, 1)
"""


def test_allocation_failures_are_recognised():
    with pytest.raises(RuntimeError) as failure:
        torch.empty(2**60, dtype=torch.uint8)
    assert is_out_of_memory(failure.value)
    assert is_out_of_memory(OSError(errno.ENOMEM, "Cannot allocate memory"))
    assert not is_out_of_memory(RuntimeError("the model's memory bank is empty"))


@pytest.mark.parametrize(
    ("command", "condition"),
    [
        ("compare paths:300", "True"),
        ("compare paths:300", "len(x) >= 200"),
        ("audit hubs", "len(x) >= 200"),
        ("train hubs --epochs 1 --folds 2", "len(x) >= 200"),
        ("compare c6-vs-2c3", "type(x) is not torch.Tensor"),  # only in the finite field
    ],
)
def test_a_model_that_exhausts_memory_exits_with_status_2(cli, tmp_path, command, condition):
    (file := tmp_path / "model.py").write_text(MODEL.format(condition=condition))
    (line,) = cli(*command.split(), "--models", f"{file}:build", status=2).stderr.splitlines()
    assert "memory" in line
    assert "RuntimeError" not in line

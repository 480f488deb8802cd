"""The data flow of one forward pass: which operations reach the output, and by which path."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, override

import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from wlkit.runtime.compat.torch_internals import get_view_base
from wlkit.tracing.interception import Operation, OpInterceptor, collect_tensors


class DataFlowStep(NamedTuple):
    """One operation of a pass."""

    parents: set[int]  # the indices of the steps that produced its operands
    shape: torch.Size  # of its first result


class DataFlowTracer(OpInterceptor):
    """Records each operation as a step, while `evaluate` computes its result.

    Within `evaluate`, `len(steps)` is the index that the step will have.
    """

    def __init__(self, evaluate: Callable[[Operation], Any] = Operation.run) -> None:
        super().__init__()
        self.evaluate = evaluate
        self.steps: list[DataFlowStep] = []
        self.output_steps: set[int] = set()
        self._producers = WeakIdKeyDictionary()

    @override
    def intercept_op(self, operation: Operation) -> Any:
        parents = self.find_producers(operation.tensors)
        out = self.evaluate(operation)
        results = collect_tensors(out)
        written = [] if operation.target is None else [get_view_base(operation.target)]
        for tensor in (*results, *written):
            self._producers[tensor] = len(self.steps)
        self.steps.append(DataFlowStep(parents, results[0].shape if results else torch.Size()))
        return out

    @override
    def observe_outputs(self, outputs: Sequence[Tensor]) -> None:
        self.output_steps |= self.find_producers(outputs)

    def find_producers(self, tensors: Iterable[Tensor]) -> set[int]:
        """Return the steps that last wrote `tensors`, or the tensors of which they are views."""
        aliases = (alias for tensor in tensors for alias in (tensor, get_view_base(tensor)))
        return {self._producers[alias] for alias in aliases if alias in self._producers}

    def find_ancestors(self, steps: Iterable[int]) -> set[int]:
        """Return `steps`, and every step whose result flows into one of them."""
        ancestors = set(steps)
        for index in range(max(ancestors, default=-1), -1, -1):
            if index in ancestors:
                ancestors |= self.steps[index].parents
        return ancestors

    def find_used_steps(self) -> set[int]:
        """Return the steps whose results reach the judged output."""
        return self.find_ancestors(self.output_steps)

    def find_readout_steps(self, sizes: Sequence[int]) -> set[int]:
        """Return the used steps whose results never return to the nodes of graphs of `sizes`.

        A pooling among them is a readout. The mean of a norm or a virtual node is not.
        """

        def has_node_axis(shape: torch.Size) -> bool:
            is_sparse = len(shape) > 1 and shape[0] == sum(sizes)
            is_padded = len(shape) > 2 and shape[:2] == (len(sizes), max(sizes))
            return max(sizes) > 1 and (is_sparse or is_padded)

        used = self.find_used_steps()
        node_steps = (self.steps[i] for i in used if has_node_axis(self.steps[i].shape))
        return used - self.find_ancestors(i for step in node_steps for i in step.parents)

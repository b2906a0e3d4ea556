"""The base of every fitted part: a module that is nothing but its named tensors."""

from typing import ClassVar

from torch import Tensor, nn


class TensorModule(nn.Module):
    """Built from its tensors, so that fitting and loading share one constructor."""

    trainable: ClassVar[tuple[str, ...]] = ()

    def __init__(self, **tensors: Tensor) -> None:
        super().__init__()
        for name, tensor in tensors.items():
            if name in self.trainable:
                self.register_parameter(name, nn.Parameter(tensor.contiguous()))
            else:
                self.register_buffer(name, tensor.contiguous())

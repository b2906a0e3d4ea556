"""A stand-in for a GPU. It computes on the CPU, and is as strict as CUDA about devices, generators and `.numpy()`.

It says nothing of speed or of CUDA's own random state. Registering it cannot be undone, so it needs its own process.
"""

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_flatten, tree_map, tree_map_only
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

_setup_privateuseone_for_python_backend("standin")
DEVICE = torch.device("standin", 0)
aten = torch.ops.aten
TRANSFERS = {aten.copy_.default, aten._to_copy.default}
INDEXING = {aten.index.Tensor, aten.index_put_.default, aten.index_put.default, aten._index_put_impl_.default}
CpuGenerator = torch.Generator


class Generator(CpuGenerator):
    on_device = {}  # noqa: RUF012

    def __new__(cls, device="cpu"):
        if torch.device(device).type != DEVICE.type:
            return CpuGenerator(device)
        generator = super().__new__(cls)
        cls.on_device[generator._cdata] = generator
        return generator

    def __init__(self, device):
        pass

    device = DEVICE


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, values):
        tensor = torch.Tensor._make_wrapper_subclass(
            cls, values.shape, values.stride(), values.storage_offset(), dtype=values.dtype, device=DEVICE
        )
        tensor.values_on_cpu = values
        return tensor

    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        return compute(func, args, kwargs or {})

    def __repr__(self):
        return f"OnDevice({self.values_on_cpu})"

    def __reduce_ex__(self, protocol):
        return self.detach().cpu().__reduce_ex__(protocol)

    def __deepcopy__(self, memo):
        copy = self.detach().clone().requires_grad_(self.requires_grad)
        copy._is_param = getattr(self, "_is_param", False)
        return copy

    def tolist(self):
        return self.cpu().tolist()


def compute(func, args, kwargs):
    tensors = [value for value in tree_flatten((args, kwargs))[0] if isinstance(value, torch.Tensor)]
    there = any(isinstance(tensor, OnDevice) for tensor in tensors)
    if kwargs.get("device") is not None:
        there = torch.device(kwargs["device"]).type == DEVICE.type
        kwargs = kwargs | {"device": torch.device("cpu")}
    if func in INDEXING and there and not isinstance(args[0], OnDevice):
        raise RuntimeError(f"{func}: a CPU tensor is indexed from the device.")
    checked = [value for value in args[2:] if isinstance(value, torch.Tensor)] if func in INDEXING else tensors
    if there and func not in TRANSFERS and any(not isinstance(t, OnDevice) and t.ndim > 0 for t in checked):
        raise RuntimeError(f"{func}: its tensors are on two devices.")
    for generator in (value for value in (*args, *kwargs.values()) if isinstance(value, CpuGenerator)):
        if there != (generator._cdata in Generator.on_device):
            raise RuntimeError(f"{func}: its generator is on another device.")
    plain_args, plain_kwargs = tree_map_only(OnDevice, lambda tensor: tensor.values_on_cpu, (args, kwargs))
    result = func(*plain_args, **plain_kwargs)
    if not there or (func is aten.copy_.default and not isinstance(args[0], OnDevice)):
        return result
    result = tree_map_only(torch.Tensor, OnDevice, result)
    return result if result is None else return_and_correct_aliasing(func, args, kwargs, result)


class Operations(TorchDispatchMode):
    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        return compute(func, args, kwargs or {})


class Constructors(TorchFunctionMode):
    """PyTorch makes a tensor from Python numbers below the reach of a dispatch mode, so those go by the CPU."""

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        if func is torch.Tensor.new_tensor and args[0].device == DEVICE:
            return torch.tensor(args[1], dtype=kwargs.get("dtype", args[0].dtype)).to(DEVICE)
        if func in (torch.tensor, torch.as_tensor) and torch.device(kwargs.get("device") or "cpu").type == DEVICE.type:
            del kwargs["device"]
            return func(*args, **kwargs).to(DEVICE)
        if func in (torch.Tensor.__getitem__, torch.Tensor.__setitem__) and args[0].device == DEVICE:
            index = args[1] if isinstance(args[1], tuple) else (args[1],)
            index = tuple(torch.tensor(part) if isinstance(part, list) else part for part in index)
            values = tree_map(
                lambda value: torch.as_tensor(value, dtype=args[0].dtype) if not torch.is_tensor(value) else value,
                args[2:],
            )
            return func(args[0], index, *values)
        return func(*args, **kwargs)


def install():
    torch.Generator = Generator
    Constructors().__enter__()
    Operations().__enter__()

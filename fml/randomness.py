"""Random numbers that are reproducible from a seed, in any thread, and leave PyTorch's global generators alone."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Generator, Tensor
from torch.overrides import TorchFunctionMode

DRAWING_FUNCTIONS = frozenset(
    {"rand", "randn", "randint", "randperm", "normal", "bernoulli", "binomial", "multinomial", "poisson"}
    | {"_standard_gamma", "_sample_dirichlet", "bernoulli_", "cauchy_", "exponential_", "geometric_"}
    | {"log_normal_", "normal_", "random_", "uniform_"}
)
FILLED_IN_PLACE = {"rand_like": Tensor.uniform_, "randn_like": Tensor.normal_}
_GLOBAL_GENERATORS = threading.RLock()


def make_generator(random_state: int | None, device: torch.device) -> Generator:
    """A generator on `device`. With no seed it takes one from the global generator, so `torch.manual_seed` holds."""
    seed = torch.randint(2**62, ()) if random_state is None else random_state
    return torch.Generator(device).manual_seed(int(seed))


def next_seed(rng: Generator) -> int:
    return int(torch.randint(2**62, (), generator=rng, device=rng.device))


def uniform(rng: Generator, *shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
    """Strictly between 0 and 1, so that any inverse distribution function is finite."""
    return torch.rand(shape, generator=rng, device=rng.device, dtype=dtype).clamp_min_(torch.finfo(dtype).eps / 4)


def normal(rng: Generator, *shape: int) -> Tensor:
    return torch.randn(shape, generator=rng, device=rng.device, dtype=torch.float32)


def indices(rng: Generator, size: int, *shape: int) -> Tensor:
    return torch.randint(size, shape, generator=rng, device=rng.device)


def shuffled(rng: Generator, size: int) -> Tensor:
    return torch.randperm(size, generator=rng, device=rng.device)


class DrawingFrom(TorchFunctionMode):
    """Inside the block, and in this thread alone, PyTorch draws from `rng`: `Distribution.sample` takes no generator.

    Draws on another device come from a generator that `rng` seeds.
    """

    def __init__(self, rng: Generator) -> None:
        super().__init__()
        self.rng = rng

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = getattr(func, "__name__", ""), kwargs or {}
        if name not in DRAWING_FUNCTIONS | FILLED_IN_PLACE.keys() or kwargs.get("generator") is not None:
            return func(*args, **kwargs)
        implied = next((value.device for value in args if isinstance(value, Tensor)), torch.get_default_device())
        device = torch.device(kwargs.get("device") or implied)
        rng = self.rng if device.type == self.rng.device.type else make_generator(next_seed(self.rng), device)
        if name in FILLED_IN_PLACE:
            return FILLED_IN_PLACE[name](torch.empty_like(*args, **kwargs), generator=rng)
        return func(*args, **kwargs | {"generator": rng})


@contextmanager
def seeded(random_state: int | None, device: torch.device | None = None) -> Iterator[None]:
    """Borrow the global generators, seeded, for layers such as dropout that can use no other. None changes nothing.

    Threads take turns, and the caller's streams are restored. Name the `device` if CUDA may not have started yet.
    """
    if random_state is None:
        yield
        return
    if device is not None and device.type == "cuda":
        torch.cuda.init()
    gpus = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
    with _GLOBAL_GENERATORS, torch.random.fork_rng(devices=gpus):
        torch.default_generator.manual_seed(int(random_state))
        for gpu in gpus:
            torch.cuda.default_generators[gpu].manual_seed(int(random_state))
        yield

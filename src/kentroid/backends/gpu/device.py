"""Find the GPU, move arrays to it and back, and start kernels on it."""

import re
from typing import Any

import torch
from torch import Tensor

from kentroid.kernels.arrays import Array
from kentroid.support.errors import InputError

#: Ampere. Triton has no tensor-core products for older cards.
OLDEST_CAPABILITY = (8, 0)
#: Triton's default is about to change, and it warns of that unless told.
OPTIONS = {"enable_fp_fusion": True}


def find_device(name: Any) -> torch.device:
    match = re.fullmatch(r"cuda(?::(\d+))?", str(name))
    if not match:
        raise InputError(f"The device must be 'cpu', 'cuda' or 'cuda:N', not {str(name)!r}.")
    if not torch.version.cuda:
        raise InputError(
            f"The device is {name}, but this PyTorch ({torch.__version__}) was built without CUDA."
        )
    if not torch.cuda.is_available():
        raise InputError(f"The device is {name}, but PyTorch finds no NVIDIA GPU with a working driver.")
    index = int(match[1] or torch.cuda.current_device())
    count = torch.cuda.device_count()
    if index >= count:
        raise InputError(f"The device is {name}, but the last GPU here is cuda:{count - 1}.")
    card = torch.cuda.get_device_properties(index)
    if (card.major, card.minor) < OLDEST_CAPABILITY:
        raise InputError(f"The {card.name} is too old: the kernels need compute capability 8.0 or later.")
    return torch.device("cuda", index)


def free_bytes(device: torch.device) -> int:
    """What the driver has left, and what PyTorch holds but does not use."""
    held = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + held


def upload(array: Array, device: torch.device) -> Tensor:
    return torch.tensor(array, device=device)


def download(tensor: Tensor) -> Array:
    return tensor.cpu().numpy()


def download_often(tensor: Tensor) -> Array:
    """Into page-locked memory, which is quicker to fill and which PyTorch reuses."""
    return torch.empty(tensor.shape, dtype=tensor.dtype, device="cpu", pin_memory=True).copy_(tensor).numpy()


def launch(kernel: Any, grid: tuple[int, ...], *arguments: Any, **options: int) -> None:
    # Triton runs on the current device, wherever its arguments are.
    with torch.cuda.device(arguments[0].device):
        kernel[grid](*arguments, **options, **OPTIONS)

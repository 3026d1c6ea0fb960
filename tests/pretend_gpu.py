"""Two pretend GPUs for a machine with none: CPU tensors, Triton's interpreter, and CUDA's rules.

The interpreter alone would run kernels on host tensors and let them read past an array's end. Here a tensor
remembers its device, mixing devices fails, new memory holds rubbish, and each kernel's accesses are checked.
Import this before Triton.
"""

import os
from collections import Counter
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

torch = pytest.importorskip("torch")
HAS_GPU = torch.cuda.is_available()
if not HAS_GPU:
    os.environ["TRITON_INTERPRET"] = "1"
pytest.importorskip("triton")

only_pretend = pytest.mark.skipif(HAS_GPU, reason="looks inside the pretend GPU")
HOST = torch.device("cpu")
#: On a GPU these make the host wait.
WAITS = {"item", "tolist", "nonzero", "bincount", "__bool__", "__int__", "__float__", "__index__"}


def home(tensor):
    return getattr(tensor, "pretend_device", HOST)


class PretendGpu(torch.overrides.TorchFunctionMode):
    def __init__(self, monkeypatch):
        from triton.runtime import interpreter

        super().__init__()
        #: The names of PyTorch's functions that ran on a GPU, and "wait", "bytes up" and "bytes down".
        self.calls = Counter()
        self.current, self._extents = 0, []
        card = SimpleNamespace(name="pretend GPU", major=9, minor=0)
        answers = {
            "is_available": True,
            "device_count": 2,
            "get_device_properties": card,
            "mem_get_info": (80 << 30, 80 << 30),
            "memory_reserved": 0,
            "memory_allocated": 0,
            "synchronize": None,
        }
        for name, answer in answers.items():
            monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer: answer)
        monkeypatch.setattr(torch.cuda, "current_device", lambda: self.current)
        monkeypatch.setattr(torch.cuda, "device", self._on)
        monkeypatch.setattr(torch.version, "cuda", "pretend")
        run, builder = interpreter.InterpretedFunction.run, interpreter.interpreter_builder
        monkeypatch.setattr(interpreter.InterpretedFunction, "run", lambda *a, **k: self._run(run, *a, **k))
        for name, mask_at in ("create_masked_load", 0), ("create_masked_store", 1):
            monkeypatch.setattr(builder, name, self._checked(getattr(builder, name), mask_at))
        # Half the interpreter's time goes on checks that it never reads, and on setting up each call anew.
        monkeypatch.setattr(builder, "options", replace(builder.options, sanitize_overflow=False))
        self._set_up, set_up = {}, interpreter._patch_lang

        def once(function):
            if function.__module__ not in self._set_up:
                self._set_up[function.__module__] = set_up(function)
            return self._set_up[function.__module__]

        monkeypatch.setattr(interpreter, "_patch_lang", once)

    @contextmanager
    def _on(self, device):
        before, self.current = self.current, self._resolve(device).index
        yield
        self.current = before

    def _resolve(self, device):
        device = torch.device(device)
        return torch.device("cuda", self.current) if str(device) == "cuda" else device

    def _run(self, run, kernel, *arguments, grid, warmup, **options):
        tensors = [each for each in arguments if isinstance(each, torch.Tensor)]
        assert {home(each) for each in tensors} == {self._resolve("cuda")}, "an argument is on another device"
        assert all(each.is_contiguous() for each in tensors)
        assert all(0 < size < limit for size, limit in zip(grid, (2**31, 2**16, 2**16), strict=False))
        self._set_up.clear()
        with torch._C.DisableTorchFunction(), np.errstate(all="ignore"):
            self._extents = [(each.data_ptr(), each.data_ptr() + each.nbytes) for each in tensors]
            run(kernel, *arguments, grid=grid, warmup=warmup, **options)

    def _checked(self, access, mask_at):
        def checked(pointers, *rest):
            used = pointers.data[np.broadcast_to(rest[mask_at].data, pointers.data.shape)]
            if used.size:
                first, last = used.min(), used.max()
                assert any(start <= first and last < end for start, end in self._extents), "out of bounds"
            return access(pointers, *rest)

        return checked

    def _moved(self, size, source, target):
        if source != target:
            self.calls.update({"wait": 1, "bytes down" if target == HOST else "bytes up": size})

    def _to(self, tensor, *args, **kwargs):
        places = [
            each for each in (*args, kwargs.pop("device", None)) if isinstance(each, str | torch.device)
        ]
        target = self._resolve(places[0]) if places else home(tensor)
        kinds = [each for each in args if isinstance(each, torch.dtype)]
        result = tensor.to(HOST, *kinds, copy=target != home(tensor), **kwargs)
        self._moved(result.nbytes, home(tensor), target)
        result.pretend_device = target
        return result

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), function.__name__
        if function == torch.Tensor.device.__get__:
            return home(args[0])
        if name in ("to", "cpu", "cuda"):
            return self._to(*args, *[name] * (name != "to"), **kwargs)
        if name == "numpy" and kwargs.get("force"):
            return self._to(args[0], HOST).numpy(force=True)
        if name == "copy_":
            self._moved(args[1].nbytes, home(args[1]), home(args[0]))
            return function(*args, **kwargs)
        inputs = torch.utils._pytree.tree_leaves((args, kwargs))
        homes = {home(each) for each in inputs if isinstance(each, torch.Tensor | np.ndarray)}
        if len(homes) > 1:
            raise RuntimeError(f"{name} got arguments on {homes}")
        source = target = homes.pop() if homes else HOST
        if source != HOST:
            if name in ("numpy", "__array__"):
                raise TypeError("can't convert a cuda tensor to numpy")
            self.calls.update([name, *["wait"] * (name in WAITS)])
        if kwargs.get("device") is not None:
            target, kwargs["device"] = self._resolve(kwargs["device"]), HOST
        kwargs.pop("pin_memory", None)
        result = function(*args, **kwargs)
        if name in ("tensor", "as_tensor"):
            self._moved(result.nbytes, source, target)
        if "empty" in name:
            result.fill_(np.nan if result.is_floating_point() else -123456789)
        for each in result if isinstance(result, tuple | list) else [result]:
            if isinstance(each, torch.Tensor):
                each.pretend_device = target
        return result


@pytest.fixture(autouse=True)
def gpu(monkeypatch):
    """The pretend GPUs, or None where there is a real one."""
    with nullcontext() if HAS_GPU else PretendGpu(monkeypatch) as pretend:
        yield pretend


def cuda(array, dtype=None):
    return torch.tensor(array, dtype=dtype, device="cuda")


def truncating_dot(a, b, sums, *_):
    """Sum as the coarsest tensor cores do: four products at a time, each cut to the largest's 24 bits."""
    from triton.runtime.interpreter import TensorHandle

    def cut(values, largest):
        last_bit = np.ldexp(1.0, np.frexp(largest)[1] - 24)
        return np.trunc(values / last_bit) * last_bit

    rows, columns, result = a.data.any(axis=1), b.data.any(axis=0), sums.data.copy()
    left, right = a.data[rows].astype(np.float64), b.data[:, columns].astype(np.float64)
    total = result[np.ix_(rows, columns)].astype(np.float64)
    for first in range(0, len(right), 4):
        terms = np.stack([total, *(np.outer(left[:, at], right[at]) for at in range(first, first + 4))])
        total = cut(terms, np.abs(terms).max(axis=0)).sum(axis=0)
        total = cut(total, total)
    result[np.ix_(rows, columns)] = total
    return TensorHandle(result, sums.dtype.scalar)

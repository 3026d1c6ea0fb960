"""Rows on an NVIDIA GPU. Nothing else imports PyTorch or Triton. The way in is `source.py`."""

from importlib.util import find_spec

from kentroid.support.errors import InputError

if not (find_spec("torch") and find_spec("triton")):
    raise InputError("A GPU needs PyTorch and Triton, on Linux: pip install 'kentroid[gpu]'")

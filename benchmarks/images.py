"""Colour quantisation beside Pillow and libimagequant, and `kentroid image` on 24 megapixels.

Run as `python -m benchmarks.images`, on Linux. It fails if a 24-megapixel picture needs 1 GB.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import geometric_mean

import imagequant
import numpy as np
from PIL import Image
from sklearn.datasets import load_sample_images

from benchmarks.timing import isolated, repeat
from kentroid import quantize

CONTENDERS = {
    "Pillow": lambda photo, k: photo.quantize(k, dither=Image.Dither.NONE),
    "libimagequant": lambda photo, k: imagequant.quantize_pil_image(photo, 0.0, k),
    "kentroid": lambda photo, k: quantize(photo, k, "rgb"),
}
LARGE = (6000, 4000)
RUNS = [
    ("photo.jpg", "-k 16"),
    ("photo.jpg", "-k 256"),
    ("photo.jpg", "-k 256 --dither"),
    ("noise.tif", "-k 256"),
]


def compare():
    photos = [Image.fromarray(each) for each in load_sample_images().images]
    print("| Quantiser | 16 colours | 64 colours | 256 colours |\n| --- | --- | --- | --- |")
    for name, way in CONTENDERS.items():
        cells = []
        for k in (16, 64, 256):
            times, errors = [], []
            for photo in photos:
                result = way(photo, k).convert("RGB")
                errors.append(np.square(np.asarray(result, float) - np.asarray(photo)).mean())
                times.append(repeat(lambda _, way=way, photo=photo, k=k: way(photo, k), 0.1)[0])
            decibels = 10 * np.log10(255**2 / geometric_mean(errors))
            cells.append(f"{decibels:.2f} dB, {1e3 * geometric_mean(times):.0f} ms")
        print(f"| {name} | {' | '.join(cells)} |")


def write_large(folder):
    """An enlarged photograph with a sensor's grain, on its side; and noise, in which few pixels are alike."""
    rng, exif = np.random.default_rng(0), Image.Exif()
    exif[0x0112] = 6
    photo = np.asarray(Image.fromarray(load_sample_images().images[0]).resize(LARGE))
    grainy = (photo + rng.integers(-8, 9, photo.shape, np.int16)).clip(0, 255).astype(np.uint8)
    Image.fromarray(grainy).save(folder / "photo.jpg", quality=92, exif=exif)
    Image.fromarray(rng.integers(256, size=(*LARGE, 4), dtype=np.uint8)).save(folder / "noise.tif")


def run_command(*arguments):
    """Its seconds and its peak memory in bytes."""
    began = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "kentroid", *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return time.perf_counter() - began, usage.ru_maxrss * 1024


def main():
    compare()
    print("\n| 24 megapixels | Options | Time | Peak memory |\n| --- | --- | --- | --- |")
    peak = 0
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        isolated(write_large, folder)  # a child's peak starts from its parent's
        for file, options in RUNS:
            seconds, memory = run_command(
                "image", folder / file, folder / "out.png", "--force", *options.split()
            )
            print(f"| {file} | `{options}` | {seconds:.1f} s | {memory / 1e6:.0f} MB |", flush=True)
            peak = max(peak, memory)
    print(f"images: {peak / 1e6:.0f} MB at most (target: under 1,000)")
    return peak < 1e9


if __name__ == "__main__":
    sys.exit(not main())

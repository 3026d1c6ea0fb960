"""Make every picture in this folder: `python docs/pictures/make.py`. It needs Playwright and Chromium."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from matplotlib.figure import Figure
from PIL import Image
from playwright.sync_api import sync_playwright
from sklearn.datasets import make_blobs, make_moons

import kentroid
from kentroid import KMeans, plot
from kentroid.jobs.demo.starts import gaussians

HERE = Path(__file__).parent
WIDEST = 1200


def keep(source: Path, name: str) -> None:
    """Small enough to live in the repository."""
    image = Image.open(source).convert("RGB")
    image.thumbnail((WIDEST, 10 * WIDEST), Image.Resampling.LANCZOS)
    kentroid.quantize(image, 128).save(HERE / name, optimize=True)


def seeding():
    X = gaussians("Corners of a square")
    return plot.seeding(X, kentroid.kmeans_plusplus(X, 4, random_state=0)[0])


def refinement():
    X = make_blobs(3000, centers=np.argwhere(np.ones((7, 7))), cluster_std=0.18, random_state=0)[0]
    left, right = Figure((11, 4), layout="constrained").subplots(1, 2)
    model = KMeans(49, random_state=0).fit(X)
    plot.convergence(model, label="default", ax=right)
    plot.convergence(KMeans(49, init="random", n_init=1, random_state=0).fit(X), label="random", ax=right)
    return plot.clusters(X, model, ax=left)


def judging():
    X = make_blobs(1000, centers=5, cluster_std=0.7, random_state=3)[0]
    left, right = Figure((11, 4.8), layout="constrained").subplots(1, 2, width_ratios=[3, 2])
    choice = kentroid.choose_k(X, k_max=12, random_state=0)
    labels = KMeans(choice.k, random_state=0).fit_predict(X)
    plot.silhouettes(kentroid.silhouette_samples(X, labels), labels, ax=right)
    return plot.k_curves(choice, ax=left)


def limits():
    rng = np.random.default_rng(0)
    pair = np.repeat([[0, 0], [0, 6]], 150, axis=0) + rng.normal(size=(300, 2))
    sets = {
        "Shapes that are not convex": make_moons(300, noise=0.06, random_state=0)[0],
        "One column in larger units": pair * [1000, 1],
        "A few outliers": np.vstack([pair, rng.normal(0, 0.5, (4, 2)) + [40, 3]]),
    }
    figure = Figure((11, 3.4), layout="constrained")
    for (title, X), ax in zip(sets.items(), figure.subplots(1, 3), strict=True):
        model = KMeans(2, random_state=0).fit(X)
        plot.clusters(X, labels=model.labels_, centers=model.cluster_centers_, ax=ax).set(
            xlabel="", ylabel=""
        )
        ax.set_title(title, loc="left")
    return figure


def photograph(report: Path, target: Path) -> None:
    """The verdict and the cards."""
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    with sync_playwright() as driver:
        browser = driver.chromium.launch(
            executable_path=shutil.which("chromium"), chromium_sandbox=not is_root
        )
        page = browser.new_page(viewport={"width": 1120, "height": 800}, device_scale_factor=2)
        page.goto(report.as_uri())
        card = page.locator(".card").first.bounding_box()
        clip = {"x": 0, "y": 16, "width": 1120, "height": card["y"] + card["height"] - 4}
        page.screenshot(path=target, full_page=True, clip=clip)


if __name__ == "__main__":
    with TemporaryDirectory() as name:
        folder = Path(name)
        for draw in (seeding, refinement, judging, limits):
            plot.save(draw(), folder / "draft.png")
            keep(folder / "draft.png", f"{draw.__name__}.png")
        for lang, picture in (("zh", "report.zh.png"), ("en", "report.png")):
            demo = [sys.executable, "-m", "kentroid", "demo", "--out", lang, "--lang", lang]
            subprocess.run(demo, cwd=folder, check=True)
            photograph(folder / lang / "segments" / "report.html", folder / "draft.png")
            keep(folder / "draft.png", picture)
        keep(folder / "en" / "starts.png", "starts.png")
        shutil.copyfile(folder / "en" / "animation.gif", HERE / "animation.gif")

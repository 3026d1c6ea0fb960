"""`kentroid image` and `kentroid images`."""

import csv
import json
import os
import re
import shlex
import subprocess
import sys
from html import unescape

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image, ImageCms, PngImagePlugin
from sklearn.datasets import load_sample_image

from kentroid import quantize
from kentroid.__main__ import command


@pytest.fixture(autouse=True)
def inside(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def photo():
    return Image.fromarray(load_sample_image("flower.jpg")[::4, ::4])


def run(line, code=0):
    result = CliRunner().invoke(command, shlex.split(line))
    assert result.exit_code == code and "TRACEBACK" not in result.output, result.output
    return result


def rgba(source):
    return np.asarray((Image.open(source) if isinstance(source, str) else source).convert("RGBA")).astype(int)


@pytest.mark.parametrize("out", ["out.png", "new/out.GIF"])
def test_the_summary_describes_the_file_written(photo, out):
    photo.save("in.png")
    summary = json.loads(run(f"image in.png {out} -k 16 --space rgb --dither --json").stdout)
    written = rgba(out)
    assert Image.open(out).mode == "P" and (written == rgba(quantize(photo, 16, "rgb", True))).all()
    assert [summary["bytes_before"], summary["bytes_after"]] == [os.path.getsize(n) for n in ("in.png", out)]
    assert summary["psnr"] == pytest.approx(
        10 * np.log10(255**2 / np.square(written - rgba(photo))[..., :3].mean())
    )
    colors, counts = np.unique(written[..., :3].reshape(-1, 3), axis=0, return_counts=True)
    shares = {
        f"#{r:02x}{g:02x}{b:02x}": n / counts.sum() for (r, g, b), n in zip(colors, counts, strict=True)
    }
    assert {each["hex"]: each["share"] for each in summary["palette"]} == shares
    text = run(f"image in.png {out} -k 16 --space rgb --dither --force").stdout
    assert f"{summary['psnr']:.2f} dB" in text and f"{summary['bytes_after']:,} after" in text
    assert set(re.findall(r"(#\w{6}) +[\d.]+%", text)) == set(shares)


def test_a_second_pass_changes_nothing(photo):
    photo.save("in.png")
    run("image in.png once.png -k 9")
    assert "unchanged" in run("image once.png twice.png -k 9").stdout
    assert (rgba("once.png") == rgba("twice.png")).all()


def test_transparency_in_png_and_gif(photo):
    alphas = np.broadcast_to(np.clip(np.arange(photo.width) * 3 - 100, 0, 255), photo.size[::-1])
    Image.fromarray(np.dstack([photo, alphas]).astype(np.uint8)).save("in.png")
    decibels = json.loads(run("image in.png out.png -k 64 --json").stdout)["psnr"]
    over = [
        [c[..., :3] * c[..., 3:] / 255 + b * (1 - c[..., 3:] / 255) for b in (0, 255)]
        for c in map(rgba, ("in.png", "out.png"))
    ]
    assert decibels == pytest.approx(10 * np.log10(255**2 / np.square(np.subtract(*over)).mean()), abs=1e-3)
    assert "no partial transparency" in run("image in.png out.gif -k 64").stderr
    assert (rgba("out.gif")[..., 3] == 255 * (alphas >= 128)).all()


def test_what_affects_the_look_is_kept_and_the_camera_tags_are_not(photo):
    exif, chunks = Image.Exif(), PngImagePlugin.PngInfo()
    exif[0x0112], exif[0x013B] = 6, "Photographer"
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    photo.save("in.jpg", exif=exif, icc_profile=profile, dpi=(300, 300))
    run("image in.jpg out.png -k 4")
    result = Image.open("out.png")
    assert result.size == photo.size[::-1] and result.info["icc_profile"] == profile and not result.getexif()
    assert result.info["dpi"] == pytest.approx((300, 300), abs=0.01)
    chunks.add(b"gAMA", (100_000).to_bytes(4))
    photo.save("linear.png", pnginfo=chunks)
    run("image linear.png out.png -k 4 --force")
    assert Image.open("out.png").info["gamma"] == 1


def test_refusals_name_their_cause_and_leave_nothing(photo, tmp_path):
    photo.save("in.png")
    photo.save("film.gif", save_all=True, append_images=[photo.rotate(90)])
    (tmp_path / "large.pgm").write_bytes(b"P5 20000 15001 255\n")  # the header alone
    (tmp_path / "cut.png").write_bytes((tmp_path / "in.png").read_bytes()[:2000])
    (tmp_path / "text.png").write_text("not a picture")
    before, limit = {path: path.read_bytes() for path in tmp_path.iterdir()}, Image.MAX_IMAGE_PIXELS
    for arguments, message in [
        ("in.png out.jpg", "must end in .png or .gif"),
        ("in.png in.png --force", "is an input"),
        ("in.png cut.png", "already exists"),
        ("cut.png out.png", "cut.png: it is damaged"),
        ("text.png out.png", "text.png: it is not a picture"),
        ("film.gif out.gif", "2 frames"),
        ("large.pgm out.png", "more than 300,000,000 pixels"),
    ]:
        assert message in run(f"image {arguments} -k 4", 1).stderr
    assert "1<=x<=256" in run("image in.png out.png -k 257", 2).stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
    assert limit == Image.MAX_IMAGE_PIXELS


def test_one_image_does_not_import_the_slow_libraries(photo, start_python, output_of):
    photo.save("in.png")
    log = output_of(
        start_python("-X", "importtime", "-m", "kentroid", "image", "in.png", "out.png", "-k", "4")
    )
    imported = {line.split("|")[-1].strip() for line in log.splitlines()}
    assert "numba" in imported and imported.isdisjoint({"sklearn", "matplotlib", "pandas", "duckdb"})


@pytest.fixture
def album(tmp_path):
    """Four kinds of picture, of which the first two differ only in layout. Returns each file's kind."""
    rng, kinds = np.random.default_rng(0), {}
    (tmp_path / "album" / "更多").mkdir(parents=True)
    sky = np.repeat([[[90, 150, 230]], [[40, 120, 40]]], 20, axis=0).repeat(40, axis=1)
    stripes = np.broadcast_to((np.arange(40) // 5 % 2 * 255)[:, None], sky.shape)
    for at in range(20):
        pixels = [sky, sky[::-1], stripes, sky * 0 + [200, 30, 30]][at % 4] + rng.normal(0, 12, sky.shape)
        picture, exif = (
            Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).resize((40 + 20 * at, 60)),
            Image.Exif(),
        )
        name = f"{'更多/' * (at > 15)}{at}.{['jpg', 'png', 'webp'][at % 3]}"
        if at == 4:
            picture, exif[0x0112] = picture.rotate(180), 3
        picture.save(tmp_path / "album" / name, exif=exif)
        kinds[name] = at % 4
    (tmp_path / "album" / "1 cut.jpg").write_bytes((tmp_path / "album" / "0.jpg").read_bytes()[:700])
    (tmp_path / "album" / "a&b.txt").write_text("notes")
    (tmp_path / "album" / ".DS_Store").write_text("hidden")
    return kinds


def read(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def assert_grouped_as(path, kinds):
    found = {row["file"]: row["cluster"] for row in read(path)}
    assert list(found) == sorted(kinds)
    assert (
        len({(found[name], kind) for name, kind in kinds.items()})
        == len(set(kinds.values()))
        == len(set(found.values()))
    )


def test_the_summary_follows_the_language(album):
    result = run("images album -k 4 --out groups --lang zh")
    assert "已跳过 1 cut.jpg：文件已损坏。" in result.stderr and "图片 20 张，分为 4 组" in result.stdout
    assert not re.search("[A-Za-z]", re.sub(r"\S+\.[A-Za-z]+", "", result.stdout))


def test_compressing_imports_no_large_library(photo):
    photo.save("in.png")
    words = [sys.executable, "-X", "importtime", "-m", "kentroid", "image", "in.png", "out.png", "-k", "8"]
    for _ in range(2):  # compiling imports more
        imported = subprocess.run([*words, "--force"], capture_output=True, text=True, check=True).stderr
    assert "numba" in imported and not re.search(r"\| +(sklearn|matplotlib|pandas)\b", imported)


def test_pictures_are_grouped_and_unreadable_files_listed(album, tmp_path):
    result = run("images album -k 4 --out album/groups")
    assert_grouped_as("album/groups/labels.csv", album)
    assert [row["file"] for row in read("album/groups/skipped.csv")] == ["1 cut.jpg", "a&b.txt"]
    assert "Skipped 1 cut.jpg: it is damaged" in result.stderr and "Pictures: 20." in result.stdout
    page, rows = (tmp_path / "album/groups/report.html").read_text("utf-8"), read("album/groups/labels.csv")
    assert "a&amp;b.txt" in page
    rows.sort(key=lambda row: float(row["distance"]))
    for cluster, card in enumerate(page.split("<article")[1:]):
        shown = re.findall(r'<img src="data:image/jpeg;base64,[^"]+" alt="([^"]+)"', card)
        assert shown == [row["file"] for row in rows if row["cluster"] == str(cluster)]
    again = unescape(re.search("<pre>kentroid (.*)</pre>", page)[1])
    assert "already exists" in run(again, 1).stderr
    summary = json.loads(run(f"{again} --force --json --lang zh --threads 1").stdout)
    assert summary["sizes"] == [5] * 4 and list(summary["skipped"]) == ["1 cut.jpg", "a&b.txt"]
    assert "20 张图片分为 4 组" in (tmp_path / "album/groups/report.html").read_text("utf-8")


@pytest.mark.parametrize("damaged", [[], ["1 cut.jpg"]])
def test_own_vectors_follow_the_sorted_paths(album, damaged):
    kinds = {name: len(name) % 2 for name in album}
    np.save("album/vectors.npy", [[kinds.get(name, np.nan), 1] for name in sorted([*album, *damaged])])
    run("images album -k 2 --out groups --features album/vectors.npy --metric cosine")
    assert_grouped_as("groups/labels.csv", kinds)


def test_refusals_of_a_folder_leave_nothing(album, tmp_path):
    np.save("short.npy", np.ones((7, 3)))
    np.save("flat.npy", np.ones(20))
    np.save("nan.npy", np.full((20, 3), np.nan))
    np.save("pickle.npy", np.array([{}], object))
    for arguments, message in [
        ("-k 21", "20 readable pictures, too few for -k 21"),
        ("-k 2 --features short.npy", "has 7 rows, but album has 20"),
        ("-k 2 --features flat.npy", "a row for each picture"),
        ("-k 2 --features nan.npy", "in the row for 0.jpg"),
        ("-k 2 --features pickle.npy", "not an .npy file of numbers"),
        ("-k 2 --features album/0.jpg", "not an .npy file of numbers"),
    ]:
        assert message in run(f"images album --out groups {arguments}", 1).stderr
    assert not (tmp_path / "groups").exists()


def test_copies_of_one_picture_make_one_sheet_of_limited_size(tmp_path):
    for at in range(30):
        Image.new("RGB", (8, 8), "red").save(f"{at}.png")
    assert "fill only 1 of the clusters" in run("images . -k 3 --out groups").stderr
    page = (tmp_path / "groups/report.html").read_text("utf-8")
    assert page.count("<img") == 24 and "lists 6 more" in page


def test_only_the_first_unreadable_files_are_named_on_the_screen(photo, tmp_path):
    (folder := tmp_path / "mixed").mkdir()
    photo.save(folder / "good.png")
    for number in range(45):
        (folder / f"bad{number}.png").write_text("no picture")
    warned = run("images mixed -k 1 --out out").stderr
    assert warned.count("bad") == 20 and "25 more" in warned
    assert (tmp_path / "out" / "skipped.csv").read_text("utf-8").count("bad") == 45

"""Colour quantisation against brute force, Pillow and published values."""

import io
import struct

import numpy as np
import pytest
from PIL import Image, ImageCms, ImageOps
from scipy.spatial.distance import cdist
from sklearn.datasets import load_sample_image

from kentroid import quantize
from kentroid.jobs.images import cells
from kentroid.jobs.images.spaces import SPACES, colors_of, points_of
from kentroid.kernels.jit.team import Team


@pytest.fixture(scope="module")
def photo():
    return load_sample_image("china.jpg")[::3, ::3]


def shown(image, mode="RGB"):
    return np.asarray(image.convert(mode)).astype(int)


def error(image, original):
    return np.square(shown(image) - original).mean()


def reopened(image, kind="PNG", **options):
    image.save(file := io.BytesIO(), kind, **options)
    return Image.open(file)


def oklab(rgb):
    words = np.asarray(rgb, np.uint32).reshape(-1, 3) @ np.uint32([1, 1 << 8, 1 << 16]) | np.uint32(255 << 24)
    with Team(1) as team:
        return points_of(words, SPACES["oklab"], team), words


def grey_profile(gamma):
    """The least ICC profile that describes a grey scale."""
    white = b"XYZ " + bytes(4) + struct.pack(">3i", 63190, 65536, 54061)
    curve = b"curv" + bytes(4) + struct.pack(">IH2x", 1, round(gamma * 256))
    tags = struct.pack(">I4sII4sII", 2, b"wtpt", 156, 20, b"kTRC", 176, 16) + white + curve
    header = (
        struct.pack(">I4xI12s12x4s28x", 128 + len(tags), 0x02100000, b"mntrGRAYXYZ ", b"acsp") + white[8:]
    )
    return header.ljust(128, b"\0") + tags


def test_oklab_has_the_published_values_and_turns_back_exactly():
    points = oklab([[255, 255, 255], [255, 0, 0], [0, 255, 0], [0, 0, 255], [0, 0, 0], [0, 0, 1]])[0]
    expected = [
        [1, 0, 0],
        [0.62796, 0.22486, 0.12585],
        [0.86644, -0.23389, 0.1795],
        [0.45201, -0.03246, -0.31153],
    ]
    expected += [[0, 0, 0], np.multiply(expected[3], (1 / 255 / 12.92) ** (1 / 3))]
    np.testing.assert_allclose(points[:, :3] / [1, 1.5, 1.5] + [0.5, 0, 0], expected, atol=1e-5)
    points, words = oklab(np.random.default_rng(0).integers(256, size=(20_000, 3)))
    np.testing.assert_array_equal(colors_of(points, SPACES["oklab"]), words)


@pytest.mark.parametrize("space", ["rgb", "oklab"])
@pytest.mark.parametrize("k", [1, 2, 16, 256])
def test_each_pixel_takes_the_nearest_of_at_most_k_colors(photo, k, space):
    result = quantize(photo, k, space)
    colors, entries = np.reshape(result.getpalette(), (-1, 3)), np.asarray(result).ravel()
    assert result.mode == "P" and len(colors) == k and "transparency" not in result.info
    place = (lambda rgb: oklab(rgb)[0]) if space == "oklab" else (lambda rgb: rgb.reshape(-1, 3))
    distances = cdist(place(photo), place(colors))
    np.testing.assert_allclose(distances[np.arange(len(entries)), entries], distances.min(axis=1), atol=1e-9)
    assert (np.diff(np.bincount(entries)) <= 0).all()


def test_the_error_is_below_scikit_learns_and_pillows(photo, resize):
    from sklearn.cluster import KMeans

    model = KMeans(16, random_state=0).fit(photo.reshape(-1, 3).astype(np.float32))
    ours = error(quantize(photo, 16, "rgb"), photo)
    assert ours <= np.square(model.cluster_centers_.round()[model.labels_] - photo.reshape(-1, 3)).mean()
    assert ours < 0.9 * error(Image.fromarray(photo).quantize(16), photo)
    resize(unpooled_colors=4000)
    assert error(quantize(photo, 16, "rgb"), photo) < 1.01 * ours


@pytest.mark.parametrize("width", [3, 4])
def test_cells_keep_the_weight_and_the_mean_and_are_finest_where_it_is_heavy(width):
    points = np.random.default_rng(0).random((5000, width), np.float32)
    weights = np.where(points[:, 0] < 0.25, 1000.0, 1.0)
    means, totals = cells.coarsened(points, weights, 200)
    assert len(means) == 200 and totals.sum() == weights.sum()
    np.testing.assert_allclose(totals @ means, weights @ points, rtol=1e-6)
    assert (means[:, 0] < 0.25).mean() > 0.75
    assert len(cells.coarsened(np.tile(points[:7], (50, 1)), weights[:350], 200)[0]) == 7


def test_colors_count_by_their_pixels():
    assert shown(quantize([[0] * 9 + [100]], 1, "rgb"), "L")[0, 0] == 10


@pytest.mark.parametrize("dither", [False, True])
def test_threads_and_bands_change_nothing(photo, dither, resize):
    tall = np.tile(photo[:, :60], (4, 1, 1))
    first = quantize(tall, 20, dither=dither, n_threads=1)
    resize(band_pixels=1000)
    assert quantize(tall, 20, dither=dither, n_threads=3) == first


@pytest.mark.parametrize("dither", [False, True])
@pytest.mark.parametrize("count", [1, 7, 256])
def test_few_enough_colors_come_back_unchanged(count, dither):
    rng = np.random.default_rng(count)
    colors = rng.integers(256, size=(count, 4), dtype=np.uint8)
    colors[::2, 3], colors[1::5, 3] = 255, 0
    original = colors[rng.integers(count, size=(60, 70))]
    np.testing.assert_array_equal(shown(reopened(quantize(original, count, dither=dither)), "RGBA"), original)


@pytest.mark.parametrize("dither", [False, True])
@pytest.mark.parametrize("k", [2, 3, 64])
def test_opaque_stays_opaque_and_clear_stays_clear(photo, k, dither):
    alphas = np.broadcast_to(np.clip(np.arange(photo.shape[1]) * 4 - 200, 0, 255), photo.shape[:2])
    result = shown(reopened(quantize(np.dstack([photo, alphas]), k, dither=dither)), "RGBA")
    assert len(np.unique(result.reshape(-1, 4), axis=0)) == k
    assert (result[alphas == 255, 3] == 255).all() and (result[alphas == 0, 3] == 0).all()
    assert np.abs((result[..., 3] - alphas).mean(axis=0)).mean() < (6 if k == 64 else 25)


def test_hidden_colors_take_one_entry():
    rgba = np.random.default_rng(0).integers(256, size=(20, 20, 4)) * [1, 1, 1, 0]
    rgba[0], rgba[1] = [9, 8, 7, 255], [200, 0, 0, 100]
    result = shown(quantize(rgba, 3), "RGBA")
    np.testing.assert_array_equal(result, rgba * (rgba[..., 3:] > 0))
    assert not shown(quantize(rgba[2:], 1), "RGBA").any()
    with pytest.raises(ValueError, match="at least 2 colours"):
        quantize(rgba, 1)


def test_dithering_keeps_the_local_mean_even_across_bands():
    ramp = np.tile(np.arange(256).repeat(2), (520, 1))
    plain, dithered = (shown(quantize(ramp, 4, "rgb", dither), "L") - ramp for dither in (False, True))
    plain, dithered = (
        np.abs(each[:, 80:-80].reshape(65, 8, -1, 16).mean(axis=(1, 3))) for each in (plain, dithered)
    )
    assert dithered.max() < 4 < 20 < plain.max()


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", [2, 3, 5, 6, 8])
def test_the_result_is_upright_and_the_input_untouched(photo, orientation, kind):
    exif = Image.Exif()
    exif[0x0112] = orientation
    source, twin = (reopened(Image.fromarray(photo[40:60, 40:70]), kind, exif=exif) for _ in range(2))
    result = quantize(source, 256, "rgb")
    assert result.size == ((20, 30) if orientation > 4 else (30, 20)) and not result.getexif()
    assert error(result, shown(ImageOps.exif_transpose(twin))) < 9
    assert source.tobytes() == twin.tobytes() and source.getexif() == twin.getexif()


def test_every_spelling_of_a_picture_gives_the_same_result(photo):
    grey, image = photo[..., 1], Image.fromarray(photo)
    deep = grey.astype(np.uint16) * 257
    for first, *others in (
        [
            photo,
            image,
            photo / 255,
            photo.astype(">u2") * np.uint16(257),
            photo.astype(int),
            np.asfortranarray(photo),
        ],
        [image, image.convert("RGBA"), image.convert("RGBX"), reopened(image.convert("CMYK"), "TIFF")],
        [
            grey,
            grey[..., None],
            deep,
            reopened(Image.fromarray(deep)),
            Image.fromarray(deep.astype(np.int32)),
        ],
        [grey, Image.fromarray(np.float32(grey / 255)), Image.fromarray(grey).convert("LA").convert("La")],
        [grey > 99, Image.fromarray(grey > 99), (grey > 99) * 255],
    ):
        expected = shown(quantize(first, 8), "RGBA")
        for other in others:
            np.testing.assert_array_equal(shown(quantize(other, 8), "RGBA"), expected)
    assert not np.ptp(shown(quantize(grey, 8)), axis=2).any()


def test_a_transparent_value_is_kept_in_every_mode():
    grey = np.array([[0, 50, 100, 250]], np.uint8)
    for image, clear in [
        (Image.fromarray(grey), 50),
        (Image.fromarray(grey).convert("RGB"), (50, 50, 50)),
        (Image.fromarray(grey).convert("P"), 50),
        (Image.fromarray(grey.astype(np.uint16) * 257), 50 * 257),
    ]:
        result = quantize(reopened(image, transparency=clear), 4)
        assert shown(result, "LA").tolist() == [[[0, 255], [50, 0], [100, 255], [250, 255]]]


def test_an_rgb_profile_is_kept_and_others_are_applied(photo):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    source = reopened(Image.fromarray(photo), "JPEG", icc_profile=srgb)
    assert reopened(quantize(source, 4)).info["icc_profile"] == srgb
    linear = Image.fromarray(np.uint8([[[0, 255], [55, 128], [255, 255]]]))
    result = quantize(reopened(linear, icc_profile=grey_profile(1.0)), 4)
    assert "icc_profile" not in result.info
    np.testing.assert_allclose(shown(result, "LA"), [[[0, 255], [128, 128], [255, 255]]], atol=1)
    lab = ImageCms.profileToProfile(source, io.BytesIO(srgb), ImageCms.createProfile("LAB"), outputMode="LAB")
    assert error(quantize(lab, 256, "rgb"), shown(source)) < 20
    source.info["icc_profile"] = b"damaged"
    with pytest.warns(UserWarning, match="profile is damaged"):
        assert "icc_profile" not in quantize(source, 4).info


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[1]], 257), "from 1 to 256"),
        (([[1]], 0), "from 1 to 256"),
        (([[1]], 2.5), "from 1 to 256"),
        (([[1]], 2, "hsv"), "'oklab' or 'rgb'"),
        (([[1]], 2, "rgb", "no"), "True or False"),
        (("photo.png", 2), "PIL.Image.open"),
        ((np.zeros((3, 8, 8)), 2), r"Got \(3, 8, 8\)"),
        ((np.zeros((0, 8)), 2), "at least one pixel"),
        ((Image.new("RGB", (0, 4)), 2), "no pixels"),
        (([[0.5, 200.0]], 2), "between 0 and 1, but one is 200"),
        (([[0.5, np.nan]], 2), "one is nan"),
        (([[-1, 3]], 2), "between 0 and 255"),
        (([["a"]], 2), "must hold numbers"),
    ],
)
def test_bad_input_names_its_cause(arguments, message):
    with pytest.raises(ValueError, match=message):
        quantize(*arguments)

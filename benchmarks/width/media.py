"""Images, texts, similar items and recommendations."""

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.datasets import load_sample_image
from sklearn.neighbors import NearestNeighbors

import kentroid
from benchmarks import recommendations, texts
from benchmarks.width.case import Case, command, python
from benchmarks.width.engine import groups

IMAGE_SCRIPT = """
import sys, imagequant
from PIL import Image
imagequant.quantize_pil_image(Image.open(sys.argv[1] + "/in.png"), 0.0, 64).save(sys.argv[1] + "/peer.png")
"""
IMAGES_SCRIPT = """
import sys, glob, numpy as np
from PIL import Image
from sklearn.cluster import KMeans
X = [np.ravel(Image.open(name).resize((32, 32))) for name in glob.glob(sys.argv[1] + "/in/*")]
np.savetxt(sys.argv[1] + "/peer.csv", KMeans(8).fit_predict(np.array(X, np.float32)))
"""
TEXT_SCRIPT = """
import sys, pandas as pd
from sklearn import cluster, decomposition, feature_extraction, preprocessing
table = pd.read_csv(sys.argv[1] + "/in.csv")
X = feature_extraction.text.TfidfVectorizer(min_df=2, sublinear_tf=True).fit_transform(table["text"])
X = preprocessing.normalize(decomposition.TruncatedSVD(100).fit_transform(X))
table.assign(cluster=cluster.KMeans(20).fit_predict(X)).to_csv(sys.argv[1] + "/peer.csv")
"""
SIMILAR_SCRIPT = """
import sys, pandas as pd
from sklearn import neighbors, preprocessing
table = pd.read_csv(sys.argv[1] + "/in.csv", index_col="id")
X = preprocessing.scale(table)
print(table.iloc[neighbors.NearestNeighbors(n_neighbors=11).fit(X).kneighbors(X[7:8])[1][0]])
"""
#: The usual matrix factorisation: it scores every item for every user.
SVD_RECIPE = """
import numpy as np, pandas as pd
from scipy import sparse
from sklearn.decomposition import TruncatedSVD
def suggest(events):
    (users, _), (items, names) = pd.factorize(events["user"]), pd.factorize(events["item"])
    seen = sparse.csr_matrix((np.ones(len(users), np.float32), (users, items)))
    svd, lists = TruncatedSVD(64).fit(seen), []
    for first in range(0, seen.shape[0], 500):
        batch = seen[first : first + 500]
        scores = svd.transform(batch) @ svd.components_
        scores[batch.nonzero()] = -np.inf
        lists.append(np.asarray(names)[np.argpartition(scores, -10)[:, -10:]])
    return pd.DataFrame(np.vstack(lists))
"""
RECOMMEND_SCRIPT = f"""{SVD_RECIPE}
import sys
suggest(pd.read_csv(sys.argv[1] + "/in.csv")).to_csv(sys.argv[1] + "/peer.csv")
"""


def photograph(pixels, _folder=None):
    side = round(pixels**0.5)
    photo = np.asarray(Image.fromarray(load_sample_image("flower.jpg")).resize((side, side)))
    grain = np.random.default_rng(7).integers(-3, 4, photo.shape, np.int16)
    return Image.fromarray((photo + grain).clip(0, 255).astype(np.uint8))


def photograph_file(pixels, folder):
    photograph(pixels).save(folder / "in.png", compress_level=1)
    return folder


def picture_folder(count, folder):
    photo = photograph(1_000_000)
    (folder / "in").mkdir()
    for number, (x, y) in enumerate(np.random.default_rng(7).integers(520, size=(count, 2)).tolist()):
        photo.crop((x, y, x + 480, y + 360)).save(folder / "in" / f"{number}.jpg")
    return folder


def text_file(count, folder):
    pd.DataFrame({"text": texts.generated(count)[0]}).to_csv(folder / "in.csv", index=False)
    return folder


def fitted_table(rows, folder):
    table = pd.DataFrame(groups(rows, columns=8).round(3), [f"C{row}" for row in range(rows)])
    table.add_prefix("x").to_csv(folder / "in.csv", index_label="id")
    command("fit", folder / "in.csv", "-k", 5, "--out", folder / "fit")
    return folder


def events(count, _folder=None):
    return recommendations.generated(count // recommendations.HISTORY)


def events_file(count, folder):
    pd.DataFrame(events(count)).to_csv(folder / "in.csv", index=False)
    return folder


def by_svd(given):
    exec(SVD_RECIPE, names := {})
    names["suggest"](given)


def with_model(rows, _):
    X = groups(rows, columns=64, count=50, dtype=np.float32)
    return X, kentroid.KMeans(round(rows**0.5), max_iter=10, random_state=0).fit(X)


def quantizing(name, colors, dither):
    def peer(photo):
        import imagequant

        imagequant.quantize_pil_image(photo, float(dither), colors)

    def ours(photo):
        kentroid.quantize(photo, colors, dither=dither)

    return Case(name, (10_000, 300_000, 3_000_000), photograph, ours, peer, "libimagequant", "pixels")


def whole(name, sizes, make, arguments, script, peer_name, unit):
    def ours(folder):
        command(name, *(word.format(folder) for word in arguments.split()), "--force")

    return Case(f"`kentroid {name}`", sizes, make, ours, lambda at: python("-c", script, at), peer_name, unit)


CASES = [
    quantizing("`quantize`, 16 colours", 16, False),
    quantizing("`quantize`, 256 colours, dithered", 256, True),
    Case(
        "`cluster_texts`",
        (300, 5_000, 50_000),
        lambda count, _: texts.generated(count)[0],
        lambda given: kentroid.cluster_texts(given, texts.TOPICS),
        lambda given: texts.usual(given, texts.TOPICS, 0, svd=True),
        "TF-IDF, SVD, k-means",
        "texts",
    ),
    Case(
        "`neighbors`, index and 2,000 exact queries",
        (2_000, 20_000, 200_000),
        with_model,
        lambda given: kentroid.neighbors(given[1], given[0]).query(given[0][:2000]),
        lambda given: NearestNeighbors(n_neighbors=10).fit(given[0]).kneighbors(given[0][:2000]),
    ),
    Case("`recommend`", (2_000, 50_000, 500_000), events, kentroid.recommend, by_svd, "SVD", "events"),
    whole(
        "image",
        (10_000, 300_000, 3_000_000),
        photograph_file,
        "{}/in.png {}/out.png -k 64",
        IMAGE_SCRIPT,
        "libimagequant script",
        "pixels",
    ),
    whole(
        "images",
        (20, 200, 2_000),
        picture_folder,
        "{}/in -k 8 --out {}/out",
        IMAGES_SCRIPT,
        "script",
        "pictures",
    ),
    whole(
        "text",
        (300, 5_000, 50_000),
        text_file,
        "{}/in.csv -k 20 --out {}/out",
        TEXT_SCRIPT,
        "script",
        "texts",
    ),
    whole(
        "similar",
        (300, 20_000, 200_000),
        fitted_table,
        "{}/fit/model.npz {}/in.csv --row C7",
        SIMILAR_SCRIPT,
        "script",
        "rows",
    ),
    whole(
        "recommend",
        (2_000, 20_000, 200_000),
        events_file,
        "{}/in.csv --user user --item item --out {}/out.csv",
        RECOMMEND_SCRIPT,
        "SVD script",
        "events",
    ),
]

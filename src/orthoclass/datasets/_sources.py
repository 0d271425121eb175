"""Where each official dataset is published, and how to tell that it arrived whole."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from orthoclass.datasets import _parsers
from orthoclass.datasets._npz import Arrays


@dataclass(frozen=True)
class File:
    url: str
    checksum: str | None = None  # "algorithm:hex"
    subfolder: str = ""  # of the data folder: MNIST's files have the same names as Fashion-MNIST's
    mirror: str | None = None  # a second address

    @property
    def urls(self) -> list[str]:
        return [self.url] if self.mirror is None else [self.url, self.mirror]

    @property
    def name(self) -> str:
        return self.url.rsplit("/", 1)[-1]


@dataclass(frozen=True)
class Source:
    files: tuple[File, ...]
    parse: Callable[..., Arrays]  # takes the paths of the files
    n_samples: int
    n_features: int


def _idx_source(name: str, address: str, class_names: list[str], *md5s: str) -> Source:
    stems = ("train-images-idx3", "train-labels-idx1", "t10k-images-idx3", "t10k-labels-idx1")
    files = tuple(
        File(f"{address}/{stem}-ubyte.gz", f"md5:{md5}", name)
        for stem, md5 in zip(stems, md5s, strict=True)
    )
    return Source(files, partial(_parsers.mnist, class_names=class_names), 70000, 28 * 28)


def _scikit_feature(
    stem: str, m: int, d: int, md5: str, parse: Callable[..., Arrays] = _parsers.scikit_feature
) -> Source:
    folder = "jundongl/scikit-feature/48cffad4e88ff4b9d2f1c7baffb314d1b3303792/skfeature/data"
    return Source((File(f"{_GITHUB}/{folder}/{stem}.mat", f"md5:{md5}"),), parse, m, d)


def _microarray(stem: str, m: int, d: int, md5: str) -> Source:
    folder = "ramhiser/datamicroarray/a95f6f68ed3debf48ee54f198435fa12aa655b16/data"
    file = File(f"{_GITHUB}/{folder}/{stem}.RData", f"md5:{md5}")
    return Source((file,), _parsers.microarray, m, d)


_GITHUB = "https://raw.githubusercontent.com"
_ISLP = f"{_GITHUB}/intro-stat-learning/ISLP/d8b3105d5f792c5d0256e5b04284a5f85e2cca2e/ISLP/data"
_NCI60 = (
    File(f"{_ISLP}/NCI60data.npy", "md5:fcab984b683ae5787148181e9ecfca98"),
    File(f"{_ISLP}/NCI60labs.csv", "md5:a588c094f2fadb13f132aac0bb97de28"),
)
_UCI = "https://archive.ics.uci.edu/static/public"
_DRIVFACE = File(f"{_UCI}/378/drivface.zip")
_REUTERS = File(
    "http://www.cad.zju.edu.cn/home/dengcai/Data/Reuters21578/Reuters21578.mat",
    "sha256:2e442026efc64cfbcd3a531b4bc99b21eed6c5463276dbfa69d096f91dd5c245",
)
_CIFAR10 = File(
    "https://www.cs.toronto.edu/~kriz/cifar-10-binary.tar.gz",
    "md5:c32a1d4ab5d03f1284b67883e8d87530",
    mirror="https://cave.cs.toronto.edu/kriz/cifar-10-binary.tar.gz",
)
_CIFAR100 = File(
    "https://www.cs.toronto.edu/~kriz/cifar-100-binary.tar.gz",
    "md5:03b5dce01913d631647c71ecec9e9cb8",
    mirror="https://cave.cs.toronto.edu/kriz/cifar-100-binary.tar.gz",
)
_SVHN = File(
    "http://ufldl.stanford.edu/housenumbers/test_32x32.mat",
    "md5:eb5a983be6a315427106f1b164d9cef3",
)
_TEXTURES = File(
    "https://www.robots.ox.ac.uk/~vgg/data/dtd/download/dtd-r1.0.1.tar.gz",
    "md5:fff73e5086ae6bdbea199a49dfb8a4c1",
)
_parse_cifar10 = partial(
    _parsers.cifar,
    train=[f"data_batch_{i}.bin" for i in range(1, 6)],
    test="test_batch.bin",
    names="batches.meta.txt",
    n_labels=1,
)
_parse_cifar100 = partial(
    _parsers.cifar, train=["train.bin"], test="test.bin", names="fine_label_names.txt", n_labels=2
)

SOURCES = {
    "reuters21578": Source((_REUTERS,), _parsers.reuters, 8293, 18933),
    "mnist": _idx_source(
        "mnist",
        "https://ossci-datasets.s3.amazonaws.com/mnist",
        _parsers.DIGITS,
        "f68b3c2dcbeaaa9fbdd348bbdeb94873",
        "d53e105ee54ea40749a09fcbcd1e9432",
        "9fb629c4189551a2d022fa330f9573f3",
        "ec29112dd5afa0611ce80d1b7f02629c",
    ),
    "fashion_mnist": _idx_source(
        "fashion_mnist",
        "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com",
        _parsers.CLOTHES,
        "8d4fb7e6c68d591d4c3dfef9ec88bf0d",
        "25c81989df183df01b3e8a0aad5dffbe",
        "bef4ecab320f06d8554ea6380940ec79",
        "bb300cfdad3c16e7a12a480ee83cd310",
    ),
    "swarm": Source((File(f"{_UCI}/524/swarm+behaviour.zip"),), _parsers.swarm, 24016, 2400),
    "drivface": Source((_DRIVFACE,), partial(_parsers.drivface, crop=False), 606, 64 * 64),
    "drivface_crop": Source((_DRIVFACE,), partial(_parsers.drivface, crop=True), 606, 64 * 64),
    "arcene": Source((File(f"{_UCI}/167/arcene.zip"),), _parsers.arcene, 200, 10000),
    "mice_protein": Source(
        (File(f"{_UCI}/342/mice+protein+expression.zip"),), _parsers.mice_protein, 1080, 77
    ),
    "cifar10": Source((_CIFAR10,), _parse_cifar10, 60000, 32 * 32 * 3),
    "cifar100": Source((_CIFAR100,), _parse_cifar100, 60000, 32 * 32 * 3),
    "svhn_test": Source((_SVHN,), _parsers.svhn, 26032, 32 * 32 * 3),
    "textures": Source((_TEXTURES,), _parsers.textures, 5640, 32 * 32 * 3),
    "allaml": _scikit_feature("ALLAML", 72, 7129, "c725a199381adfe1c6367bf5196d6a49"),
    "colon": _scikit_feature("colon", 62, 2000, "0d66a8a7cfe1ac2a83f297f7ed611dce"),
    "lung_small": _scikit_feature("lung_small", 73, 325, "c3c8e002f65c653d9b14b1408c9c231b"),
    "lymphoma": _scikit_feature("lymphoma", 96, 4026, "07f5f37a21453bb1a223c99ee0ee5df0"),
    "tox_171": _scikit_feature("TOX-171", 171, 5748, "d4e05bc4dd4ec1388d4af8035372013c"),
    "orlraws10p": _scikit_feature("orlraws10P", 100, 10304, "c83b559478c946fe0248465b8e481bee"),
    "warpar10p": _scikit_feature("warpAR10P", 130, 2400, "438c55e7c3b96c5236813e88280a634f"),
    "yale": _scikit_feature("Yale", 165, 1024, "a4986cf1903abf15ae101dcd340544a2"),
    "coil20": _scikit_feature(
        "COIL20", 240, 1024, "c940a2768c55a6edbbe697c6b93eec18", _parsers.coil20
    ),
    "basehock": _scikit_feature(
        "BASEHOCK", 1993, 4862, "a66e8fedaea4b302ef2d206261fd687c", _parsers.word_counts
    ),
    "pcmac": _scikit_feature(
        "PCMAC", 1943, 3289, "9ad00e4cfe6ad91554e633ae29e9049d", _parsers.word_counts
    ),
    "nci60": Source(_NCI60, _parsers.nci60, 57, 6830),
    "christensen": _microarray("christensen", 217, 1413, "6017cf5a67791c9c5f273676ec23e6f5"),
    "gravier": _microarray("gravier", 168, 2905, "d391a34e5ad996c8b5924eeb111e3a53"),
    "shipp": _microarray("shipp", 77, 7129, "41ebcbe457f21f8a7d4f227a72e2e622"),
    "sorlie": _microarray("sorlie", 85, 456, "841a34bb6685502efb71ae5382fff935"),
    "su": _microarray("su", 102, 5565, "834427718a9dc38805e5b08f2d209f01"),
    "west": _microarray("west", 49, 7129, "69344656b2d950418e7f2c1457730676"),
}

# The official set of which each is a part. subsets.npz has the numbers of its rows.
SUBSETS = {"mnist_12k": "mnist", "cifar10_12k": "cifar10", "ood_textures_10": "textures"}

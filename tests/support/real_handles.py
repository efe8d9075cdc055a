"""A real object for each handle in the table. A maker that needs no arguments needs no entry."""

import bz2
import contextlib
import gzip
import io
import lzma
import os
import socket
import sys
import tarfile
import time
import urllib.parse
import zipfile
from pathlib import Path

from .libraries import load, resolve

CONTENT = b"alpha\nbeta\ngamma\n"


def _bytes(name, data):
    Path(name).write_bytes(data)
    return name


def text():
    return _bytes("lines.txt", CONTENT)


def tar():
    with tarfile.open("data.tar", "w") as archive:
        archive.add(text())
    return "data.tar"


def zip_archive():
    with zipfile.ZipFile("data.zip", "w") as archive:
        archive.write(text())
    return "data.zip"


def fasta():
    return _bytes("genome.fa", b">one\nACGTACGTAA\n>two\nTTGGCCAATT\n")


def hdf5():
    with load("h5py.File")("data.h5", "w") as file:
        file["x"] = [1, 2, 3]
    return "data.h5"


def npz():
    load("numpy.savez")("data.npz", x=[1, 2, 3])
    return "data.npz"


def _pixels():
    numpy = load("numpy")
    return (numpy.arange(64 * 64 * 3) % 251).astype("uint8").reshape(64, 64, 3)


def tiff():
    load("tifffile.imwrite")("slide.tiff", _pixels(), tile=(32, 32), photometric="rgb")
    return "slide.tiff"


def sound():
    load("soundfile.write")("tone.wav", [0.0, 0.5] * 50, 8000)
    return "tone.wav"


def video():
    cv2 = load("cv2")
    writer = cv2.VideoWriter("clip.avi", cv2.VideoWriter_fourcc(*"MJPG"), 5, (64, 64))
    for _ in range(3):
        writer.write(_pixels())
    writer.release()
    return "clip.avi"


def bigwig():
    file = load("pyBigWig.open")("signal.bw", "w")
    file.addHeader([("one", 10)])
    file.addEntries(["one"], [0], ends=[10], values=[1.5])
    file.close()
    return "signal.bw"


def h5ad():
    load("anndata.AnnData")(_pixels()[:4, :4, 0].astype("float32")).write_h5ad("cells.h5ad")
    return "cells.h5ad"


def safetensors():
    load("safetensors.numpy.save_file")({"x": _pixels()[0, :3]}, "data.safetensors")
    return "data.safetensors"


def parquet():
    table = load("pyarrow.table")({"x": [1, 2, 3, 4]})
    load("pyarrow.parquet.write_table")(table, "data.parquet", row_group_size=2)
    return "data.parquet"


def netcdf():
    load("netCDF4.Dataset")("data.nc", "w").close()
    return "data.nc"


def tabix():
    return load("pysam.tabix_index")(_bytes("spans.bed", b"one\t1\t2\n"), preset="bed", force=True)


def alignments():
    file = load("pysam.AlignmentFile")
    file("reads.bam", "wb", reference_names=["one"], reference_lengths=[9]).close()
    return "reads.bam"


def mrc():
    load("mrcfile.write")("map.mrc", _pixels().astype("float32"), overwrite=True)
    return "map.mrc"


def fits():
    load("astropy.io.fits.writeto")("sky.fits", _pixels(), overwrite=True)
    return "sky.fits"


def _wave(make):
    made = make("tone.wav", "wb")
    made.setparams((1, 2, 8000, 0, "NONE", ""))
    return made


def _script():
    load("torch.jit.script")(load("torch.nn.ReLU")()).save("net.pt")
    return "net.pt"


# What writes the file that a handle with a `path` opens, by its maker or else by its title.
FILES = {
    "gzip": lambda: _bytes("lines.gz", gzip.compress(CONTENT)),
    "bz2": lambda: _bytes("lines.bz2", bz2.compress(CONTENT)),
    "lzma": lambda: _bytes("lines.xz", lzma.compress(CONTENT)),
    "lz4": lambda: _bytes("lines.lz4", load("lz4.frame.compress")(CONTENT)),
    "soundfile": sound,
    "an open file": text,
    "an lmdb environment": lambda: "data.lmdb",
    "a sqlite3 connection": lambda: "data.db",
    "an h5py file": hdf5,
    "an open HDF5 file": hdf5,
    "an open zip archive": zip_archive,
    "an open npz archive": npz,
    "an open tar archive": tar,
    "an open slide": tiff,
    "an open raster": tiff,
    "an open TIFF file": tiff,
    "an open MRC file": mrc,
    "an open tabix file": tabix,
    "an open alignment file": alignments,
    "an open FASTA file": fasta,
    "an open bigWig file": bigwig,
    "a backed AnnData": h5ad,
    "an open safetensors file": safetensors,
    "an open Parquet file": parquet,
    "an open netCDF file": netcdf,
}
# What a handle needs besides its path.
OPTIONS = {"anndata.BackedAnnData": {"backed": "r"}, "safetensors.safe_open": {"framework": "np"}}


def path_for(name, handle):
    return (FILES.get(name.partition(".")[0]) or FILES[handle.title])()


def _started(worker):
    worker.start()
    return worker


def _postgres(connect):
    """It only begins to connect, to a socket of this test."""
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(".s.PGSQL.5432")
        server.listen()
        return connect(host=os.getcwd(), port=5432, async_=True)


def _mongo(client):
    return client(f"mongodb://{urllib.parse.quote_plus(os.path.abspath('db.sock'))}", connect=False)


def _mapped(mmap):
    with open(text(), "r+b") as file:
        return mmap(file.fileno(), 0)


def _fasttext():
    model = load("fasttext.train_unsupervised")(text(), minCount=1, dim=2, bucket=8, thread=1)
    model.save_model("words.bin")
    return "words.bin"


def _library():
    return load("ctypes.util.find_library")("m") or "ucrtbase"


# Each is given the maker.
RECIPES = {
    "multiprocessing.Value": lambda make: make("i"),
    "multiprocessing.Array": lambda make: make("i", 2),
    "multiprocessing.Process": lambda make: _started(make(target=time.sleep, args=(0,))),
    "multiprocessing.Pool": lambda make: make(1),
    "mmap.mmap": _mapped,
    **dict.fromkeys(
        ("fasttext.load_model", "fasttext.FastText.load_model", "fasttext.FastText._FastText"),
        lambda make: make(_fasttext()),
    ),
    **{
        f"spconv.utils.Point2VoxelCPU{n}d": lambda m, n=n: m([1] * n, [0] * n + [4] * n, n, 9, 5)
        for n in range(1, 5)
    },
    "Stemmer.Stemmer": lambda make: make("english"),
    "rdkit.Chem.ChemicalFeatures.BuildFeatureFactory": lambda make: make(
        load("rdkit.RDConfig.RDDataDir") + "/BaseFeatures.fdef"
    ),
    "sqlalchemy.create_engine": lambda make: make("sqlite:///data.db"),
    # It connects only on first use.
    "openai.OpenAI": lambda make: make(api_key="x", base_url="http://127.0.0.1:9"),
    "zipfile.Path": lambda make: make(zip_archive()),
    "annoy.AnnoyIndex": lambda make: make(3, "angular"),
    "wave.open": _wave,
    "pyarrow.memory_map": lambda make: make(text()),
    "astropy.io.fits.open": lambda make: make(fits()),
    # With keys of its own it looks for none, and it connects only on first use.
    **dict.fromkeys(
        ("boto3.client", "boto3.resource"),
        lambda make: make("s3", "x", aws_access_key_id="x", aws_secret_access_key="x"),
    ),
    "boto3.Session().client": lambda make: make(load("boto3.Session")("x", "x"), "s3", "x"),
    "io.TextIOWrapper": lambda make: make(load("io.BytesIO")()),
    "types.MappingProxyType": lambda make: make({}),
    "weakref.ref": lambda make: make(Path),
    "builtins.memoryview": lambda make: make(b"x"),
    "functools.lru_cache()": lambda make: make(4)(Path().joinpath),
    "functools.cache": lambda make: make(Path().joinpath),
    "lxml.etree.XPath": lambda make: make("//a"),
    "struct.Struct": lambda make: make("<i"),
    "ctypes.CDLL": lambda make: make(_library()),
    "ctypes.cdll.LoadLibrary": lambda make: make(_library()),
    "onnxruntime.InferenceSession": lambda make: make(
        load("onnxruntime.datasets.get_example")("sigmoid.onnx")
    ),
    "torch.jit.script": lambda make: make(load("torch.nn.ReLU")()),
    "torch.jit.trace": lambda make: make(load("torch.nn.ReLU")(), load("torch.ones")(1)),
    "torch.jit.load": lambda make: make(_script()),
    "torch.Generator().manual_seed": lambda make: make(load("torch.Generator")(), 1),
    "os.fdopen": lambda make: make(os.open(text(), os.O_RDONLY)),
    "pandas.HDFStore": lambda make: load("tables") and make("store.h5"),
    **dict.fromkeys(("cv2.VideoCapture", "av.open", "decord.VideoReader"), lambda m: m(video())),
    "shelve.open": lambda make: make("shelf"),
    "dbm.open": lambda make: make("table", "c"),
    "plyvel.DB": lambda make: make("level", create_if_missing=True),
    "leveldb.LevelDB": lambda make: make("level"),
    "psycopg2.connect": _postgres,
    "pymongo.MongoClient": _mongo,
    **dict.fromkeys(("csv.reader", "csv.DictReader", "csv.writer"), lambda m: m(io.StringIO())),
    "csv.DictWriter": lambda make: make(io.StringIO(), ["x"]),
    "logging.FileHandler": lambda make: make("train.log"),
    "tqdm.tqdm": lambda make: make([1]),
    "tqdm.trange": lambda make: make(1),
    "threading.Timer": lambda make: make(1, print),
    "threading.Barrier": lambda make: make(1),
    "subprocess.Popen": lambda make: make([sys.executable, "-Sc", ""]),
}


@contextlib.contextmanager
def real_handle(name, handle, make=None):
    """In the current folder."""
    make = make or resolve(name)
    if name in RECIPES:
        made = RECIPES[name](make)
    elif handle.path:
        made = make(path_for(name, handle), **OPTIONS.get(name, {}))
    else:
        made = make()
    try:
        yield made
    finally:
        release(made)


def release(made):
    kind = type(made)
    # To close a parser is to end a document.
    if not kind.__module__.startswith("lxml"):
        waits = {"Process": ["join"], "Popen": ["wait"]}.get(kind.__name__)
        names = [n for n in waits or ["shutdown", "terminate", "close"] if hasattr(kind, n)]
        if names:
            getattr(made, names[0])()

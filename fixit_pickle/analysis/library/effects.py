"""What a library call does besides returning a value.

Patterns are for fnmatch, and the first that matches counts. One that starts with a dot is a method
of that name on any object, but not a library's function.
"""

import fnmatch
import re
from enum import Flag, auto
from functools import cache


class Effect(Flag):
    NONE = 0
    # Not in the tables: it may do any of the rest.
    UNKNOWN = auto()
    # Costly, but gives the same result again.
    WORKS = auto()
    # Depends on which files exist.
    OBSERVES = auto()
    # Depends on what a file holds.
    READS = auto()
    PRINTS = auto()
    SEEDS = auto()
    DRAWS = auto()
    # Differs from one process to the next: clocks, process ids, input.
    VARIES = auto()
    WRITES = auto()
    # Fails, or loses data, when done a second time.
    CLOBBERS = auto()
    # Changes a setting of the whole process, which a forked worker inherits.
    CONFIGURES = auto()


_PATTERNS = {
    Effect.CLOBBERS | Effect.WRITES: (
        "os.mkdir os.remove os.unlink os.rmdir os.rename shutil.rmtree shutil.move shutil.copytree "
        "os.replace os.link os.symlink "
        "wandb.init *.SummaryWriter mlflow.start_run *.init_process_group"
    ),
    Effect.WRITES: (
        "os.system os.chdir subprocess.* shutil.* torch.save pickle.dump json.dump yaml.dump "
        "numpy.save* *.write *.write_text *.write_bytes *.writerow* *.to_csv *.savefig *.imwrite "
        "*.save_image *.save *.show *.urlretrieve *.*FileHandler wandb.* *.commit sys.exit "
        "*.writelines *.tofile *.to_pickle *.to_parquet *.to_hdf *.to_excel *.to_sql *.savemat "
        "*.imshow *.touch *.unlink *.rmdir pathlib.*.rename *.symlink_to yaml.safe_dump "
        "cv2.VideoWriter"
    ),
    Effect.PRINTS: (
        "builtins.print pprint.pprint tqdm.* *.info *.warning *.warn *.error *.print_help "
        "*.debug *.critical *.exception"
    ),
    Effect.SEEDS: "random.seed numpy.random.seed torch.*manual_seed* *.seed_everything",
    Effect.DRAWS: (
        "random.[a-z]* numpy.random.[a-z]* torch.rand* torch.normal torch.bernoulli "
        "torch.multinomial torch.nn.init.* torch.nn.Linear torch.nn.Conv* torch.nn.Embedding* "
        "torch.nn.LSTM* torch.nn.GRU* torch.nn.RNN* torch.nn.Transformer* torchvision.models.* "
        "*.random_split *.train_test_split *.normal_ *.uniform_ *.sample *.shuffle *.resample "
        "*.rvs "
        "*.random_ *.bernoulli_ *.exponential_ *.*dropout* torch.poisson *RandomSampler cv2.rand* "
        "cv2.kmeans scipy.*.rand* torch.nn.Bilinear torch.nn.MultiheadAttention torch.nn.Lazy* "
        "torchvision.transforms.*Random*() torchvision.transforms.*Compose() *.ColorJitter() "
        "torchvision.transforms.*.get_params albumentations.*()"
    ),
    Effect.VARIES: (
        "time.time* time.perf_counter time.strftime time.localtime time.ctime time.asctime *.now "
        "*.utcnow *.today uuid.* tempfile.* secrets.* os.getpid os.urandom builtins.input "
        "builtins.id builtins.hash sys.stdin.* multiprocessing.Queue multiprocessing.*Lock "
        "multiprocessing.Value multiprocessing.Array multiprocessing.Event "
        "multiprocessing.*Semaphore multiprocessing.JoinableQueue multiprocessing.Raw* "
        "*.share_memory* numpy.empty* torch.empty* torch.seed torch.initial_seed "
        "*Queue().get* random.SystemRandom* *.current_process *.get_worker_info "
        "sys.argv.pop sys.argv.remove sys.argv.insert"
    ),
    Effect.OBSERVES: (
        "os.listdir os.scandir os.walk glob.* os.path.exists os.path.isdir os.path.isfile "
        "*.iterdir *.glob *.rglob *.exists"
    ),
    Effect.READS | Effect.WORKS: (
        "numpy.load numpy.loadtxt numpy.genfromtxt numpy.fromfile torch.load pandas.read_* "
        "*.read_text *.read_bytes pickle.load* json.load yaml.*load* cv2.imread PIL.Image.open "
        "scipy.io.loadmat joblib.load omegaconf.OmegaConf.load *.merge_from_file .read .readlines "
        ".readline torchvision.datasets.* imageio.*imread skimage.io.imread nibabel.load "
        "librosa.load soundfile.read torchaudio.load xml.*.parse"
    ),
    Effect.CONFIGURES: (
        "sys.path.* sys.setrecursionlimit site.addsitedir warnings.*filter* matplotlib.use "
        "*.switch_backend cv2.setNumThreads cv2.ocl.setUseOpenCL torch.set_default_* "
        "multiprocessing.set_sharing_strategy *.ForkingPickler.register copyreg.pickle "
        "logging.config.* torch.set_grad_enabled resource.setrlimit "
        "*.set_image_backend *.set_audio_backend numpy.seterr *.set_printoptions "
        "*.register_heif_opener *.add_safe_globals *.setLevel *.addHandler *.setFormatter "
        "gym*.register gym*.register_envs omegaconf.*.register_*resolver "
        "detectron2.*.register detectron2.*.register_coco_instances mm*.register_all_modules "
        "transformers.Auto*.register monai.*.set_track_meta sqlite3.register_* "
        "worker_state.* worker_objects.keep_generators_global"
    ),
    Effect.UNKNOWN: (
        "builtins.eval builtins.exec builtins.breakpoint builtins.getattr() builtins.super()* "
        "torch.nn.*() torch.hub.* torch.optim.* torch.distributed.* torch.jit.* *.parameters "
        "*.named_parameters *.backward scipy.cluster.* scipy.sparse.linalg.* scipy.optimize.* "
        "numpy.memmap* *.Any* torch.utils.data.datapipes.* torch.utils.[a-ce-z]*"
    ),
    Effect.NONE: (
        "argparse.* configargparse.* optparse.* *.add_argument *.parse_args *.parse_known_args "
        "*.set_defaults absl.flags.* os.path.* os.getcwd os.getenv os.environ.* *.cpu_count "
        "pathlib.* math.* re.* string.* typing.* collections.* functools.* itertools.* operator.* "
        "types.* copy.* enum.* dataclasses.* easydict.* logging.getLogger platform.* "
        "torch.device torch.cuda.is_available torch.cuda.device_count torch.tensor numpy.array "
        "torchvision.transforms.* albumentations.* builtins.* multiprocessing.get_context "
        "rich.console.Console rich.theme.Theme "
        "multiprocessing.freeze_support logging.StreamHandler logging.Formatter heapq.* bisect.* "
        "fnmatch.* json.loads json.dumps csv.* os.fspath os.sep* ast.literal_eval abc.* addict.* "
        "munch.* yacs.* numpy.asarray numpy.arange torch.LongTensor torch.FloatTensor io.*IO "
        "statistics.* unicodedata.* textwrap.* hashlib.* sys.argv.* datetime.timedelta "
        "threading.Lock threading.RLock "
        "torch.utils.data.*Dataset().__init__ torch.nn.Module().__init__ "
        ".keys .values .items .get .append .extend .update .add .setdefault .copy .pop .insert "
        ".remove .sort .reverse .clear .discard .union .intersection .difference .most_common "
        ".decode .tolist .item .group .groups .match .search .is_file .is_dir .with_suffix "
        ".with_name .relative_to .as_posix .resolve .joinpath .close .freeze .defrost .clone "
        ".merge_from_list .size .dim .numel "
    )
    + " ".join(f".{name}" for name in dir(str) if not name.startswith("_")),
    Effect.WORKS: (
        "checkpoint_state.* worker_objects.left_behind worker_objects.sent_as_copy "
        "numpy.* pandas.* scipy.* cv2.* PIL.* skimage.* librosa.* configparser.* omegaconf.* "
        "torch.[a-z]* torch.*Tensor* torchvision.ops.* torchvision.io.read* "
        "torchaudio.transforms.* "
        "torchaudio.functional.* sklearn.preprocessing.* sklearn.metrics.* importlib.import_module "
        "transformers.*Tokenizer* transformers.*Processor* transformers.*Config* tokenizers.* "
        "sentencepiece.SentencePieceProcessor* tiktoken.* spacy.load spacy.blank nltk.*tokenize* "
        "nltk.corpus.* nltk.stem.* *.get_tokenizer pycocotools.* lmdb.open* h5py.File().* "
        "multiprocessing.Pool* multiprocessing.Process* multiprocessing.spawn concurrent.futures.* "
        ".astype .reshape .transpose .permute .view .squeeze .unsqueeze .flatten .contiguous .to "
        ".cpu .cuda .numpy .float .long .double .half .detach .mean .std .sum .min .max .argmax "
        ".argsort .cumsum .clip .clamp .round .repeat .expand .any .all .dot .convert .crop "
        ".resize .rotate .eval .load_state_dict .seek .tell .start .put"
    ),
}
# What code may do, and still give the same result when a worker runs it again.
REPEATABLE = frozenset({Effect.WORKS, Effect.READS, Effect.OBSERVES})

# Their result is a part of the receiver or the argument, or shares its memory.
ALIASING = frozenset(
    "get values items setdefault view reshape squeeze unsqueeze transpose permute detach numpy "
    "ravel contiguous asarray from_numpy as_tensor getattr next iter enumerate zip".split()
)
# A list of the argument's items, a text or a table, in the order in which it gives them.
KEEP_ORDER = frozenset(
    "list tuple enumerate zip iter map filter join fromkeys extend chain Series str repr".split()
)
# Compiled at first use, since most runs never ask.
_IMMUTABLE_RESULTS = (
    r"os\.(path\.|get|environ|cpu_count).*|pathlib\.[^(]*|math\..*|re\.compile|torch\.device"
    r"|torch\.cuda\.(is_available|device_count)|.*\.parse_args\(\)\.\w+|multiprocessing\.cpu_count"
    r"|builtins\.(int|float|str|bool|len|range|round|frozenset|bytes)|logging\.getLogger"
    r"|.*\.(format|join|strip|lower|upper|item)"
)
# Methods that change their receiver, and functions that change their first argument.
MUTATING_METHODS = frozenset(
    "append extend insert remove pop popitem clear update add discard setdefault sort reverse "
    "appendleft fill fit load_state_dict merge_from_file merge_from_list merge_from_other_cfg "
    "merge_from_dict add_argument add_argument_group add_mutually_exclusive_group add_subparsers "
    "add_parser set_defaults add_tokens add_special_tokens read_file read_dict "
    "read readline readlines seek send extendleft popleft rotate subtract move_to_end "
    "difference_update intersection_update partial_fit fit_transform __setattr__ "
    "__setitem__".split()
)
# A library's method of such a name changes its receiver, if its result is not used.
MUTATING_VERBS = frozenset(
    "set add enable disable register load build init remove merge reset resize eval train".split()
)
MUTATING_FUNCTIONS = frozenset(
    "builtins.setattr builtins.delattr builtins.next heapq.heapify heapq.heappush heapq.heappop "
    "bisect.insort numpy.fill_diagonal numpy.put numpy.copyto numpy.add.at "
    "numpy.putmask numpy.place numpy.put_along_axis operator.setitem operator.delitem "
    "builtins.object.__setattr__".split()
)
# Their result is a new container of the same items.
SHALLOW_COPIES = frozenset("list tuple sorted reversed".split())
# Generators that are deterministic if they are given a seed.
SEEDABLE = frozenset({"random.Random", "numpy.random.RandomState", "numpy.random.default_rng"})
OPENERS = frozenset({"builtins.open", "codecs.open", "gzip.open", "h5py.File", "zipfile.ZipFile"})


@cache
def _all_patterns() -> list[tuple[Effect, str, str]]:
    """Each with a plain part of it: looking for that first spares compiling most of them."""
    return [
        (effect, pattern, max(pattern.partition("[")[0].split("*"), key=len))
        for effect, patterns in _PATTERNS.items()
        for pattern in patterns.split()
    ]


@cache
def effect_of(name: str) -> Effect:
    for effect, pattern, plain in _all_patterns():
        if plain in name and _matches(name, pattern):
            return effect
    return Effect.UNKNOWN


def _matches(name: str, pattern: str) -> bool:
    if pattern.startswith("."):
        return name.endswith(pattern) and (name[0] == "?" or ")" in name.removesuffix(pattern))
    return fnmatch.fnmatchcase(name, pattern)


@cache
def is_immutable_result(name: str) -> bool:
    return bool(re.fullmatch(_IMMUTABLE_RESULTS, name))

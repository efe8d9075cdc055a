"""What a library call does besides returning a value. Patterns are for fnmatch."""

import fnmatch
import re
from enum import Flag, auto
from functools import cache


class Effect(Flag):
    NONE = 0
    # Not known to be cheap, but presumed to give the same result again.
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
        "wandb.init *.SummaryWriter mlflow.start_run *.init_process_group"
    ),
    Effect.WRITES: (
        "os.system os.chdir subprocess.* shutil.* torch.save pickle.dump json.dump yaml.dump "
        "numpy.save* *.write *.write_text *.write_bytes *.writerow* *.to_csv *.savefig *.imwrite "
        "*.save_image *.save *.show *.urlretrieve *.FileHandler wandb.* *.commit sys.exit"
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
        "*.random_split *.train_test_split *.normal_ *.uniform_ *.sample"
    ),
    Effect.VARIES: (
        "time.time* time.perf_counter time.strftime time.localtime time.ctime time.asctime *.now "
        "*.utcnow *.today uuid.* tempfile.* secrets.* os.getpid os.urandom builtins.input "
        "builtins.id builtins.hash sys.stdin.* multiprocessing.Queue multiprocessing.*Lock "
        "multiprocessing.Value multiprocessing.Array multiprocessing.Event "
        "multiprocessing.*Semaphore multiprocessing.JoinableQueue multiprocessing.Raw* "
        "*.share_memory*"
    ),
    Effect.OBSERVES: (
        "os.listdir os.scandir os.walk glob.* os.path.exists os.path.isdir os.path.isfile "
        "*.iterdir *.glob *.rglob *.exists"
    ),
    Effect.READS | Effect.WORKS: (
        "numpy.load numpy.loadtxt numpy.genfromtxt numpy.fromfile torch.load pandas.read_* "
        "*.read_text *.read_bytes"
    ),
    Effect.CONFIGURES: (
        "sys.path.* sys.setrecursionlimit site.addsitedir warnings.*filter* matplotlib.use "
        "*.switch_backend cv2.setNumThreads cv2.ocl.setUseOpenCL torch.set_default_* "
        "multiprocessing.set_sharing_strategy *.ForkingPickler.register copyreg.pickle "
        "*.set_image_backend *.set_audio_backend numpy.seterr *.set_printoptions "
        "*.register_heif_opener *.add_safe_globals *.setLevel *.addHandler *.setFormatter"
    ),
    Effect.NONE: (
        "argparse.* configargparse.* optparse.* *.add_argument *.parse_args *.parse_known_args "
        "*.set_defaults absl.flags.* os.path.* os.getcwd os.getenv os.environ.* *.cpu_count "
        "pathlib.* math.* re.* string.* typing.* collections.* functools.* itertools.* operator.* "
        "types.* copy.* enum.* dataclasses.* easydict.* logging.getLogger platform.* "
        "torch.device torch.cuda.is_available torch.cuda.device_count torch.tensor numpy.array "
        "torchvision.transforms.* albumentations.* builtins.* multiprocessing.get_context "
        "*.format *.join *.split *.rsplit *.strip *.rstrip *.lstrip *.lower *.upper *.replace "
        "*.startswith *.endswith *.islower *.keys *.values *.items *.get *.append *.extend "
        "*.update *.add *.setdefault *.index *.copy *.freeze_support "
        "logging.StreamHandler logging.Formatter heapq.* bisect.*"
    ),
}
# Methods that change their receiver, and functions that change their first argument.
MUTATING_METHODS = frozenset(
    "append extend insert remove pop popitem clear update add discard setdefault sort reverse "
    "appendleft fill fit load_state_dict merge_from_file merge_from_list merge_from_other_cfg "
    "merge_from_dict add_argument add_argument_group add_mutually_exclusive_group add_subparsers "
    "add_parser set_defaults add_tokens add_special_tokens read_file read_dict "
    "read readline readlines seek send extendleft popleft rotate subtract move_to_end "
    "difference_update intersection_update partial_fit fit_transform".split()
)
# A library's method of such a name changes its receiver, if its result is not used.
MUTATING_VERBS = frozenset(
    "set add enable disable register load build init remove merge reset resize eval train".split()
)
MUTATING_FUNCTIONS = frozenset(
    "builtins.setattr builtins.delattr builtins.next heapq.heapify heapq.heappush heapq.heappop "
    "bisect.insort numpy.fill_diagonal numpy.put numpy.copyto numpy.add.at".split()
)
# Generators that are deterministic if they are given a seed.
SEEDABLE = frozenset({"random.Random", "numpy.random.RandomState", "numpy.random.default_rng"})
OPENERS = frozenset({"builtins.open", "codecs.open", "gzip.open", "h5py.File", "zipfile.ZipFile"})


@cache
def _compiled() -> list[tuple[Effect, re.Pattern[str]]]:
    return [
        (effect, re.compile("|".join(map(fnmatch.translate, patterns.split()))))
        for effect, patterns in _PATTERNS.items()
    ]


@cache
def effect_of(name: str) -> Effect:
    return next((effect for effect, pattern in _compiled() if pattern.match(name)), Effect.WORKS)

"""What each stage hands on: the kinds of folder, their columns and details, and their order."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec

from weibo_weak.errors import StoreError
from weibo_weak.history import History
from weibo_weak.metrics import Evaluation
from weibo_weak.recipe import PathLike, Recipe
from weibo_weak.store.manifest import Manifest, content_checksum
from weibo_weak.store.migrations import current_details
from weibo_weak.store.runtime import Runtime
from weibo_weak.store.tasks import Stored
from weibo_weak.store.workspace import Workspace
from weibo_weak.text.settings import TextSettings

Details = TypeVar("Details", bound=msgspec.Struct)
# How the files of candidates are named in a `messages` folder that has no parts.
CANDIDATES = "candidates-"


class NoDetails(msgspec.Struct):
    """The details of a folder that no stage reads."""


class Unstored(msgspec.Struct):
    """What stands for messages that were not stored. The folder's files hold their candidates.

    Attributes:
        extraction: The identity of the label settings by which the candidates were taken.
        dropped: The texts that are no candidates, by reason.
        votes: The sources' `VoteCounts`.
        paths: Where the dump was, so that it can be read again.
        unsplit: The large files that had to be read in one piece.
    """

    extraction: str
    dropped: dict[str, int]
    votes: Any
    paths: list[str]
    unsplit: list[str]


class MessagesDetails(msgspec.Struct):
    """What ingest found.

    Attributes:
        files: How many files had messages.
        skipped: The other files, each with the reason.
        emoticon_hints: How the likely crawlers can be made to keep emoticons.
        kept: The names of the user's own columns in the parts.
        score_labels: The distinct labels in `scores`.
        score_error: Why some rows have no `scores`, if their numbers were not probabilities.
        unstored: Set if `ingest.store` was false. The folder then has no parts.
    """

    files: int
    skipped: dict[str, str]
    emoticon_hints: list[str]
    kept: list[str] = []
    score_labels: list[str] = []
    score_error: str = ""
    unstored: Unstored | None = None


class DistantDetails(msgspec.Struct):
    """`classes` has the labelled rows of each class, in alphabetical order."""

    text: TextSettings
    classes: dict[str, int]
    unlabelled: int


class SourceLine(msgspec.Struct):
    """One class of one label source. Texts are counted with their repeats.

    Attributes:
        texts: The texts for which the source chose the class.
        coverage: Their share of all texts.
        conflicts: Those of them in which another source found a cue against the class.
        rows: The rows of the sample that it labelled so.
        gold_rows: The gold rows for which it chose the class.
        gold_agrees: Those of them that have the class.
    """

    source: str
    label: str
    texts: int
    coverage: float
    conflicts: int
    rows: int = 0
    gold_rows: int = 0
    gold_agrees: int = 0


class DistantStatistics(msgspec.Struct):
    """The `statistics` of a distant folder's manifest."""

    sources: list[SourceLine] = []


class VocabularyDetails(msgspec.Struct):
    """`emoticons` has the commonest emoticons of the distant rows, each with its rows."""

    text: TextSettings
    emoticons: list[tuple[str, int]]


class ShardsDetails(DistantDetails):
    """A shard's `label` is a position in `classes`, and its `emoticons` are in `emoticons`."""

    emoticons: list[tuple[str, int]]
    features: int


class ModelDetails(msgspec.Struct):
    """All of a model but its weights and vocabulary. `network` is the name of its kind."""

    classes: tuple[str, ...]
    network: str
    features: int
    temperature: float
    text: TextSettings
    recipe: Recipe
    history: History
    scoring_only: bool = False


class EvaluationDetails(msgspec.Struct):
    """The scores of a run's model on its test file."""

    evaluation: Evaluation


@dataclass(frozen=True)
class Folder(Generic[Details]):
    """A finished folder."""

    path: Path
    manifest: Manifest
    details: Details

    @property
    def parts(self) -> list[Stored]:
        """Its Parquet files, in row order."""
        self.manifest.check_stored(self.path)
        return [Stored(self.path.resolve(), part) for part in self.manifest.parts]

    def as_input(self) -> dict[str, str]:
        """How a folder that is made from this one records it."""
        return {self.manifest.kind: self.manifest.fingerprint()}


@dataclass(frozen=True)
class Dataset(Generic[Details]):
    """A kind of folder.

    Attributes:
        kind: Its name in a manifest.
        details: The type of its manifest's details.
        columns: Our own columns in its parts. Any other column is the user's.
        code: The modules and packages whose code decides its content.
    """

    kind: str
    details: type[Details]
    columns: tuple[str, ...]
    code: tuple[str, ...]

    @cached_property
    def revision(self) -> str:
        """A hash of `code`, so that no one has to remember to raise a number."""
        package = Path(__file__).parent
        patterns = (pattern for name in self.code for pattern in (f"{name}*.py", f"{name}/**/*.py"))
        files = sorted({file for pattern in patterns for file in package.glob(pattern)}, key=str)
        return content_checksum(b"".join(file.read_bytes() for file in files))

    def open(self, folder: PathLike) -> Folder[Details]:
        """A finished folder of this kind, made by this release or an earlier one."""
        manifest = Manifest.read(Path(folder), self.kind)
        return Folder(Path(folder), manifest, self.details_of(manifest))

    def details_of(self, manifest: Manifest) -> Details:
        """The details of a manifest of this kind."""
        try:
            return msgspec.convert(current_details(manifest), self.details)
        except msgspec.ValidationError as error:
            raise StoreError(
                f"A `{self.kind}` folder is not whole: {error}. Make it again."
            ) from None

    def workspace(
        self,
        out: PathLike,
        settings: Any,
        inputs: Mapping[str, str],
        runtime: Runtime | None = None,
        reads: Iterable[Path] = (),
    ) -> Workspace:
        """The place in which a folder of this kind is brought up to date."""
        return Workspace(out, self.kind, settings, inputs, runtime, reads, self.revision)


_MODEL_CODE = ("models", "network", "training", "text", "metrics")
MESSAGES = Dataset(
    "messages",
    MessagesDetails,
    ("id", "text", "quoted", "created_at", "file", "stars", "scores"),
    ("stages/ingest", "readers", "scanning", "text", "labelling"),
)
DISTANT = Dataset(
    "distant",
    DistantDetails,
    ("text", "label", "emoticons", "id", "created_at", "labelled_by", "probabilities"),
    ("stages/label", "stages/ingest", "labelling", "text", "readers/labels"),
)
TOKENS = Dataset(
    "tokens",
    DistantDetails,
    (*DISTANT.columns, "tokens"),
    ("stages/segment", "text", "models/kinds"),
)
# The columns of tokens that `vocab` and `encode` read.
ENCODED = ("tokens", "label", "emoticons", "probabilities")
MESSAGE_TOKENS = Dataset("message tokens", NoDetails, (*MESSAGES.columns, "tokens"), TOKENS.code)
VOCABULARY = Dataset(
    "vocabulary",
    VocabularyDetails,
    ("token", "kind", "documents", "negative", "positive", "key"),
    ("stages/vocab", "text"),
)
SHARDS = Dataset(
    "shards",
    ShardsDetails,
    ("features", "label", "emoticons", "probabilities", "sequence"),
    ("stages/encode", "text", "network/bags", "network/sequences", "training/shards"),
)
MODEL = Dataset("model", ModelDetails, (), ("stages/pretrain", "stages/finetune", *_MODEL_CODE))
EVALUATION = Dataset(
    "evaluation",
    EvaluationDetails,
    ("text", "label", "prediction", "confidence"),
    ("scoring/evaluation", *_MODEL_CODE),
)


class Place(NamedTuple):
    """Where a stage writes within a run, and what."""

    folder: str
    dataset: Dataset[Any]


# The stages of a run. Each one reads the folder of the one before it.
STAGES = {
    "ingest": Place("messages", MESSAGES),
    "label": Place("distant", DISTANT),
    "segment": Place("tokens", TOKENS),
    "vocab": Place("vocab", VOCABULARY),
    "encode": Place("shards", SHARDS),
    "pretrain": Place("pretrained", MODEL),
    "finetune": Place("model", MODEL),
    "evaluate": Place("evaluation", EVALUATION),
}

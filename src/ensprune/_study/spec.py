"""Read and check the TOML file that describes a study."""

import json
import re
import tomllib
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from ensprune._evaluate.metrics import get_metric
from ensprune._io.options import ReadOptions
from ensprune._study import calibration, learners
from ensprune._study.variants import WHOLE, Variant, expand
from ensprune._utils.errors import EnspruneError, InputError, listing, unknown
from ensprune._utils.parameters import check_count

_VERSION = 1
SEARCH = "search"
_BUILT_IN = Path(__file__).parent / "specs"
_NAME = re.compile(r"\w[\w.-]{0,79}")  # these become names of folders
_TEXT_KEYS = ("target", "sheet", "delimiter", "decimal", "encoding")
_DEFAULTS: dict[str, Any] = {
    "version": _VERSION,
    "name": None,
    "runs": 10,
    "seed": 0,
    "members": 100,
    "train_share": 0.5,
    "validation_share": None,
    "voting": "hard",
    "metric": "accuracy",
    "sizes": [5, 15],
    "reference": None,
    "learners": ["tree"],
    "datasets": None,
    "methods": None,
}


@dataclass(frozen=True)
class Training:
    """How one learner is trained on one data set."""

    kind: str
    train_share: float | str
    parameters: dict[str, Any]


@dataclass(frozen=True)
class DatasetSpec:
    """Where a data set is, and how each learner is trained on it."""

    file: str | None
    reading: ReadOptions
    target: str | None
    drop: tuple[str, ...]
    learners: dict[str, Training]


@dataclass(frozen=True)
class Conditions:
    """What all tasks share."""

    seed: int
    members: int
    validation_share: float | None  # of all rows; None is a third of the training share
    voting: str
    metric: str

    def validation(self, train_share: float) -> float:
        return train_share / 3 if self.validation_share is None else self.validation_share


@dataclass(frozen=True)
class Spec:
    """A checked study, with every default filled in and every grid expanded."""

    name: str
    runs: int
    reference: str
    rules: Conditions
    learners: tuple[str, ...]
    datasets: dict[str, DatasetSpec]
    methods: tuple[Variant, ...]
    path: Path | None  # None for a built-in study
    grid: calibration.SearchGrid = calibration.GRID

    @property
    def searches(self) -> bool:
        """Whether any training share is to be found by a search."""
        trainings = (how for source in self.datasets.values() for how in source.learners.values())
        return any(training.train_share == SEARCH for training in trainings)

    def as_started(self, labels: Collection[str], grid: calibration.SearchGrid) -> "Spec":
        """Read the spec as a folder did that was started with these methods and this grid.

        A wildcard may have gained methods since, and a built-in spec may have gained a wildcard.
        Those methods are left out. Any other difference is the user's, and so stays to be refused.
        """
        known = [v for v in self.methods if v.label in labels or self.path is None]
        wildcards = {variant.wildcard for variant in known if variant.wildcard}
        methods = [v for v in self.methods if v.label in labels or v.wildcard not in wildcards]
        return replace(self, methods=tuple(methods), grid=grid)

    def meaning(self) -> dict[str, Any]:
        """Everything in the spec that decides a task's scores, as JSON would give it back."""
        meaning = {
            **asdict(self.rules),
            "methods": {variant.label: variant.meaning() for variant in self.methods},
            "datasets": {
                name: {learner: asdict(how) for learner, how in source.learners.items()}
                for name, source in self.datasets.items()
            },
        }
        if self.searches and self.grid != calibration.UNRECORDED_GRID:
            meaning["search"] = asdict(self.grid)
        return dict(json.loads(json.dumps(meaning, default=str), parse_constant=str))


def built_in() -> list[str]:
    """Return the names of the studies that come with the package."""
    return sorted(path.stem for path in _BUILT_IN.glob("*.toml"))


def load(spec: str | Path) -> Spec:
    """Read a built-in study by its name, or else a TOML file."""
    packaged = isinstance(spec, str) and spec in built_in()
    path = _BUILT_IN / f"{spec}.toml" if packaged else Path(spec)
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        return _parse({"name": path.stem, **table}, None if packaged else path.resolve())
    except OSError as error:
        raise InputError(
            f"Cannot read the study {path}: {error.strerror}. Give a TOML file, or one of "
            f"{', '.join(built_in())}."
        ) from error
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from error
    except EnspruneError as error:
        raise InputError(f"{spec}: {error}") from error


def _parse(table: dict[str, Any], path: Path | None) -> Spec:
    if table.get("version", _VERSION) != _VERSION:
        raise InputError(f"This ensprune reads specs of version {_VERSION} only. Upgrade it.")
    _check_keys("key", table, _DEFAULTS)
    top = {**_DEFAULTS, **table}
    rules = _rules(top)
    kinds = _named("learners", top["learners"])
    methods = _methods(top, rules.members, None if path is None else str(path.parent))
    labels = [*(variant.label for variant in methods), WHOLE]
    reference = labels[0] if top["reference"] is None else top["reference"]
    if reference not in labels:
        raise unknown("reference", reference, labels)
    datasets = {}
    for name, entry in _named("datasets", top["datasets"]).items():
        try:
            datasets[name] = _source(entry, kinds, top["train_share"], rules)
        except EnspruneError as error:
            raise InputError(f"for the data set {name}: {error}") from error
    runs = check_count("runs", top["runs"], 1)
    return Spec(str(top["name"]), runs, reference, rules, tuple(kinds), datasets, methods, path)


def _rules(top: dict[str, Any]) -> Conditions:
    if top["voting"] not in ("hard", "soft"):
        raise unknown("voting", top["voting"], ["hard", "soft"])
    validation = top["validation_share"]
    return Conditions(
        seed=check_count("seed", top["seed"], 0),
        members=check_count("members", top["members"], 2),
        validation_share=None if validation is None else _share("validation_share", validation),
        voting=top["voting"],
        metric=get_metric(top["metric"]).name,
    )


def _methods(top: dict[str, Any], members: int, home: str | None) -> tuple[Variant, ...]:
    entries = top["methods"]
    if not isinstance(entries, list) or not entries:
        raise InputError('List the methods, as in methods = ["auto"] or under [[methods]].')
    methods = tuple(v for entry in entries for v in expand(entry, top["sizes"], members, home))
    # A label of the user's own keeps its meaning when "*" gains a method of that name.
    taken = {variant.label for variant in methods if not variant.wildcard}
    methods = tuple(v for v in methods if not (v.wildcard and v.label in taken))
    uses = Counter([WHOLE, *(variant.label for variant in methods)])
    if repeated := [label for label, count in uses.items() if count > 1]:
        raise InputError(
            f"The label {listing(repeated)} is taken. Give each method its own; in a grid, "
            'include the parameter, as in label = "weight {diversity_weight}".'
        )
    return methods


def _source(
    entry: dict[str, Any], kinds: dict[str, dict[str, Any]], share: Any, rules: Conditions
) -> DatasetSpec:
    _check_keys(
        "key", entry, [*_TEXT_KEYS, "header", "file", "drop", "train_share", "hidden_units"]
    )
    file = entry.get("file")
    drop = entry.get("drop", [])
    texts = {key: str(entry[key]) for key in _TEXT_KEYS if key in entry}
    target = texts.pop("target", None)
    if not isinstance(entry.get("header"), bool | None):
        raise InputError("header must be true or false.")
    reading = ReadOptions(**texts, header=entry.get("header"))
    if not isinstance(file, str | None) or not isinstance(drop, list):
        raise InputError('file must be text, and drop a list of columns, as in drop = ["id"].')
    trainings = {}
    for learner, own in kinds.items():
        settings = {"kind": learner, "train_share": share, **own}
        for key in ("train_share", "hidden_units"):
            value = entry.get(key)
            if isinstance(value, dict):
                _check_keys(f"learner in {key}", value, kinds)
                value = value.get(learner)
            elif key == "hidden_units" and settings["kind"] != "mlp":
                continue
            if value is not None:
                settings[key] = value
        trainings[learner] = _training(settings, rules)
    return DatasetSpec(file, reading, target, tuple(map(str, drop)), trainings)


def _training(settings: dict[str, Any], rules: Conditions) -> Training:
    kind = str(settings.pop("kind"))
    share = settings.pop("train_share")
    learners.check(kind, settings)
    if share != SEARCH:
        share = _share("train_share", share, f' or "{SEARCH}"')
        if share + rules.validation(share) >= 1 - 1e-9:
            raise InputError(
                f"A train_share of {share:g} and a validation_share of "
                f"{rules.validation(share):g} leave no rows to test on. Lower one of them."
            )
    return Training(kind, share, settings)


def _share(name: str, value: Any, otherwise: str = "") -> float:
    if not isinstance(value, float) or not 0 < value < 1:
        raise InputError(f"{name} must be a number between 0 and 1{otherwise}, not {value!r}.")
    return value


def _named(key: str, value: Any) -> dict[str, dict[str, Any]]:
    """Read a list of names, or a table for each name."""
    if isinstance(value, list) and all(isinstance(name, str) for name in value):
        value = {name: {} for name in value}
    if not (value and isinstance(value, dict) and all(isinstance(v, dict) for v in value.values())):
        raise InputError(f'List the {key}, as in {key} = ["a", "b"] or each under [{key}.NAME].')
    if odd := [name for name in value if not _NAME.fullmatch(name)]:
        raise InputError(f"Name the {key} in letters, digits, _, - and . only: {listing(odd)}.")
    if len({name.casefold() for name in value}) < len(value):
        raise InputError(f"Two of the {key} differ only in case: {listing(value)}. Rename one.")
    return value


def _check_keys(kind: str, table: dict[str, Any], known: Iterable[str]) -> None:
    for key in table:
        if key not in known:
            raise unknown(kind, key, known)

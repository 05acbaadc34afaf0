"""The arguments and options that several commands share."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from ensprune._io.options import ReadOptions
from ensprune._utils.errors import InputError

_BYTES = re.compile(r"(\d{1,18}(?:\.\d+)?) ?(?:([kmg])(i)?)?b?")

EXPORTS = ".c, .onnx, .sql, .js, .mjs, .py, .java or .go"
PICKLE_WARNING = (
    "A joblib or pickle file runs code when it is loaded. Load only models that you trust. "
    "To share a model, save it as .skops."
)


def check_jobs(jobs: int) -> int:
    """Refuse a --jobs that means nothing."""
    if jobs == 0 or jobs < -1:
        raise typer.BadParameter("give a number from 1 up, or -1 for one a core.")
    return jobs


def parse_bytes(text: str) -> int:
    """Read 500000, 500k, 2MB or 1.5MiB."""
    found = _BYTES.fullmatch(text.strip().lower().replace("_", ""))
    if found:
        power = " kmg".index(found[2] or " ")
        count = round(float(found[1]) * (1024 if found[3] else 1000) ** power)
        if count > 0 and (power or found[1].isdigit()):
            return int(count)
    raise typer.BadParameter(f"{text!r} is not a size. Give bytes, as in 500000, 500k or 2MB.")


def output_option(text: str) -> Any:
    """Declare -o, with the command's own help."""
    return Option("--output", "-o", metavar="FILE", help=text)


ModelFile = Annotated[
    Path,
    typer.Argument(
        metavar="MODEL",
        help="A fitted model: .joblib, .pkl, .skops, XGBoost's .json or .ubj, LightGBM's .txt, "
        "CatBoost's .cbm, .onnx, or an MLflow model's folder.",
    ),
]
Trust = Annotated[
    list[str] | None,
    Option(metavar="TYPE", help="Let a .skops file hold this type too. Repeat it for several."),
]
DataFile = Annotated[
    Path,
    typer.Argument(
        metavar="DATA", help="A table: CSV, TSV, Parquet, xlsx, ARFF, KEEL .dat or UCI .data."
    ),
]
SmallerModel = Annotated[
    Path | None,
    output_option(
        "Where to save the smaller model: .joblib, .pkl, .skops; for XGBoost also .json or .ubj, "
        f"for LightGBM .txt, and for CatBoost .cbm. Or export it: {EXPORTS}."
    ),
]
FeaturesOnly = Annotated[
    str | None,
    Option(
        "--target",
        metavar="COLUMN",
        help="A column of labels to skip. Needed only if the model or the file lacks names.",
    ),
]

Target = Annotated[
    str | None,
    Option(
        metavar="COLUMN",
        help="The column to predict, by name or by position from 1. By default, the one column "
        "that the model does not take. For several outputs, part their columns with commas.",
    ),
]
Seed = Annotated[int, Option(min=0, max=2**32 - 1, metavar="N", help="The random seed.")]
Jobs = Annotated[
    int, Option(metavar="N", callback=check_jobs, help="Threads to use; -1 is one a core.")
]
AsJson = Annotated[bool, Option("--json", help="Print the result as JSON.")]

MetricName = Annotated[
    str | None,
    Option(metavar="NAME", help="The score that matters. By default, accuracy or r2."),
]
ByteLimit = Annotated[
    int | None,
    Option(metavar="SIZE", parser=parse_bytes, help="The largest model to save: 500k, 2MB."),
]
Weights = Annotated[
    str | None, Option(metavar="COLUMN", help="A column that says how much each row counts.")
]
Page = Annotated[
    Path | None,
    Option(metavar="FILE", help="Save the report as one page, such as page.html."),
]
Segments = Annotated[
    list[str] | None,
    Option(metavar="COLUMN", help="Also compare within each of its values. Repeatable."),
]
Threshold = Annotated[
    float | None,
    Option(
        metavar="P", help="In the report, flag a row from this probability of the second class up."
    ),
]
Groups = Annotated[
    str | None,
    Option(
        metavar="COLUMN",
        help="Test rows that share this column's value count as one in the intervals.",
    ),
]
Proba = Annotated[bool, Option("--proba", help="Add each class's probability.")]


@dataclass(frozen=True)
class Reading(ReadOptions):
    """How to read a command's tables."""

    delimiter: Annotated[
        str | None, Option(metavar="CHAR", help="What separates the cells. Detected by default.")
    ] = None
    decimal: Annotated[str | None, Option(metavar="CHAR", help="The decimal mark: . or ,")] = None
    encoding: Annotated[
        str | None, Option(metavar="NAME", help="The text encoding, such as latin-1.")
    ] = None
    header: Annotated[
        bool | None, Option(help="Whether the first line names the columns.", show_default=False)
    ] = None
    sheet: Annotated[
        str | None, Option(metavar="NAME", help="A workbook's sheet, by name or position from 1.")
    ] = None
    drop: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="A column to leave out, by name or position. Repeatable."),
    ] = None


@dataclass(frozen=True)
class Exporting:
    """How to write a command's output, if its name asks for an export."""

    layout: Annotated[
        str | None,
        Option(
            metavar="fast|small",
            help="For C: fast gives the model's own answers, and small packs and rounds it. By "
            "default, fast.",
        ),
    ] = None
    device: Annotated[
        str | None,
        Option(metavar="CHIP", help="For C: cortex-m4, which is the default, cortex-m0 or avr."),
    ] = None
    name: Annotated[
        str | None,
        Option(
            "--name",
            metavar="NAME",
            help="For code: the name of its functions or package. By default, the file's name.",
        ),
    ] = None
    dialect: Annotated[
        str | None,
        Option(
            metavar="ENGINE",
            help="For SQL: duckdb, which is the default, sqlite, postgres, spark, bigquery or "
            "snowflake.",
        ),
    ] = None
    table: Annotated[
        str | None, Option(metavar="NAME", help="For SQL: the table to read. By default, data.")
    ] = None
    keep: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN", help="For SQL: a column to return too, such as an ID. Repeatable."
        ),
    ] = None


@dataclass(frozen=True)
class Compressing:
    """The budget and the form of a compressed model."""

    max_nodes: Annotated[
        int | None, Option(min=1, metavar="N", help="The most splits and leaves to keep.")
    ] = None
    max_bytes: ByteLimit = None
    max_flash: Annotated[
        int | None,
        Option(
            metavar="SIZE",
            parser=parse_bytes,
            help="The most flash for the model as C, such as 16k. It implies --layout small.",
        ),
    ] = None
    max_inputs: Annotated[
        int | None, Option(min=1, metavar="N", help="The most columns that the model may read.")
    ] = None
    tolerance: Annotated[
        float | None,
        Option(
            metavar="LOSS",
            help="Keep the fewest nodes that lose at most this much of the metric, such as 0.005.",
        ),
    ] = None
    metric: MetricName = None
    into: Annotated[
        str | None,
        Option(
            metavar="FORM",
            help="lightgbm, xgboost, sklearn, network, or any for the better of trees and a "
            "network. An output such as .txt implies a library; --max-flash with code implies any.",
        ),
    ] = None

    @property
    def budget(self) -> dict[str, Any]:
        """The keywords of `compress` that were given."""
        names = "max_nodes", "max_bytes", "max_flash", "max_inputs", "tolerance"
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}


@dataclass(frozen=True)
class Choosing:
    """How `prune` and `select` choose members."""

    size: Annotated[int | None, Option(min=1, metavar="N", help="How many members to keep.")] = None
    tolerance: Annotated[
        float | None,
        Option(
            metavar="LOSS",
            help="Keep the fewest members that lose at most this much of the metric: say, 0.005.",
        ),
    ] = None
    costs: Annotated[
        Path | None,
        Option(metavar="FILE", help="A table of each member's name and its cost, in any unit."),
    ] = None
    max_cost: Annotated[
        float | None, Option(metavar="COST", help="The most that the kept members may cost in all.")
    ] = None
    method: Annotated[
        str, Option(metavar="NAME", help="How to choose them; see 'ensprune methods'.")
    ] = "auto"
    diversity: Annotated[
        str | None, Option(metavar="MEASURE", help="The method's measure, such as disagreement.")
    ] = None
    diversity_weight: Annotated[
        float | None, Option(metavar="W", help="The weight of that measure.")
    ] = None
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME=VALUE", help="A parameter of the method. Repeatable."),
    ] = None
    metric: MetricName = None
    cv: Annotated[
        int | None, Option(min=2, metavar="N", help="Folds that size and judge the selection.")
    ] = None
    groups: Annotated[
        str | None,
        Option(metavar="COLUMN", help="Rows that share this column's value stay in one fold."),
    ] = None
    time_ordered: Annotated[
        bool, Option("--time-ordered", help="The rows run from old to new: judge on later rows.")
    ] = False
    seed: Seed = 0

    def keywords(self, reading: ReadOptions) -> dict[str, Any]:
        """Check the options, and return them as the library's arguments."""
        from sklearn.model_selection import TimeSeriesSplit

        from ensprune._io.folders import read_cost_file
        from ensprune.methods._registry import build

        if self.time_ordered and self.groups is not None:
            raise InputError(
                "--time-ordered folds follow the rows, not groups. Give one of the two."
            )
        return {
            "method": build(self.method, **self._method_parameters()),
            "size": self.size,
            "tolerance": self.tolerance,
            "costs": None if self.costs is None else read_cost_file(self.costs, reading),
            "max_cost": self.max_cost,
            "metric": self.metric,
            "cv": TimeSeriesSplit(self.cv or 5) if self.time_ordered else self.cv,
            "random_state": self.seed,
        }

    def _method_parameters(self) -> dict[str, object]:
        flags = {"diversity": self.diversity, "diversity_weight": self.diversity_weight}
        parameters: dict[str, object] = {k: v for k, v in flags.items() if v is not None}
        if parameters and self.method == "auto":
            raise InputError("The default method takes no diversity measure. Add --method forward.")
        for setting in self.settings or []:
            key, equals, value = setting.partition("=")
            key = key.strip().replace("-", "_")
            if not (key and equals):
                raise InputError(
                    f"--set takes NAME=VALUE, not {setting!r}. See 'ensprune methods'."
                )
            if key in parameters:
                raise InputError(f"The parameter {key!r} is given twice. Give it once.")
            parameters[key] = value.strip()
        return parameters

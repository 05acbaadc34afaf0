"""Run the tasks of a study that its folder lacks, and report on all of them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path

from ensprune._evaluate.metrics import get_metric
from ensprune._io.output import write_table
from ensprune._study.datasets import Data
from ensprune._study.engines import J, execute
from ensprune._study.gathering import gather
from ensprune._study.results import Study, scores_table, timings_table
from ensprune._study.spec import SEARCH, Spec, Training, load
from ensprune._study.store import Key, Store, claim
from ensprune._study.tasks import JobResult, RunJob, SearchJob, describe
from ensprune._study.variants import WHOLE
from ensprune._utils.atomic import check_output
from ensprune._utils.errors import InputError, listing, unknown, warn
from ensprune._utils.parameters import check_count
from ensprune._utils.progress import track
from ensprune._utils.text import counted
from ensprune._utils.threads import check_jobs

_Trainings = dict[tuple[str, str], Training]  # by data set and learner


def run_study(
    spec: str | Path,
    data: str | Path | None = None,
    output: str | Path = "results",
    *,
    runs: int | None = None,
    learners: Iterable[str] | None = None,
    datasets: Iterable[str] | None = None,
    n_jobs: int | None = -1,
    scheduler: str | None = None,
    progress: bool = False,
) -> Study:
    """Compare pruning methods over data sets, learners and repeated splits.

    Each finished task is stored at once, so the same call resumes a study that was stopped. A task
    that fails is warned of and listed in the result's `failures`, while the rest go on.

    Parameters
    ----------
    spec : str or Path
        A TOML file, or the name of a built-in study: "ahmed2018", "survey" or "zhang2014".
    data : str or Path, optional
        The folder of the data sets. By default that is the TOML file's folder, while a built-in
        study downloads its sets and keeps them in a cache.
    output : str or Path, default="results"
        The folder for the tasks, the tables and the report.
    runs : int, optional
        Run and report this many runs, in place of the spec's number.
    learners, datasets : list of str, optional
        Run and report only these.
    n_jobs : int, default=-1
        Worker processes; -1 is one a core. With 1, tasks run in this process.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers then run the tasks.
    progress : bool, default=False
        Show a bar on stderr.

    Returns
    -------
    Study
        With `results`, a tidy DataFrame, and `summary`, `timings`, `failures` and `missing`.
    """
    check_jobs(n_jobs)
    study = load(spec)
    folder = Path(output)
    n_runs = study.runs if runs is None else check_count("runs", runs, 1)
    kinds = _chosen("learner", learners, study.learners)
    found = gather(study, data, _chosen("data set", datasets, list(study.datasets)), progress)
    notes = found.notes + [
        f"{variant.label} is skipped, because the {variant.name!r} extra is not installed."
        for variant in study.methods
        if variant.lacks_extra
    ]
    for note in notes:
        warn(note)
    with claim(folder):
        for name in ("results.csv", "timings.csv", "comparisons.csv", "report.html"):
            check_output(folder / name, found.files.values())
        store = Store(folder, study, {name: table.digest() for name, table in found.tables.items()})
        notes += _notes_on_what_is_kept(store.study, study)
        work = _Work(store.study, found.tables, store, n_jobs, scheduler, progress)
        pairs = product(found.tables, kinds)
        trainings = work.settle({(d, k): study.datasets[d].learners[k] for d, k in pairs})
        return _report(work, work.complete(trainings, n_runs), folder, notes, found.missing)


def _notes_on_what_is_kept(started: Spec, today: Spec) -> Iterator[str]:
    if left_out := [variant.label for variant in today.methods if variant not in started.methods]:
        yield (
            "This folder keeps the methods that it was started with. A new folder would also get "
            f"{listing(left_out)}."
        )
    if today.searches and started.grid != today.grid:
        yield "This folder keeps the search that it was started with. A new folder gets today's."


def _chosen(kind: str, wanted: Iterable[str] | None, known: Sequence[str]) -> list[str]:
    names = [wanted] if isinstance(wanted, str) else list(known if wanted is None else wanted)
    if not names:
        raise InputError(f"No {kind} is chosen. Name some of {listing(known)}.")
    for name in names:
        if name not in known:
            raise unknown(kind, name, known)
    return [name for name in known if name in names]


@dataclass
class _Work:
    """Fills in what the store lacks, and keeps count of what failed."""

    study: Spec
    tables: dict[str, Data]
    store: Store
    n_jobs: int | None
    scheduler: str | None
    progress: bool
    computed: int = 0
    failed: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    searches: dict[tuple[str, str], JobResult] = field(default_factory=dict)

    def settle(self, trainings: _Trainings) -> _Trainings:
        """Replace each "search" by what it finds. Where it fails, the pair is left out."""
        wanted = [pair for pair, how in trainings.items() if how.train_share == SEARCH]
        found = {pair: self.store.get((*pair, SEARCH)) for pair in wanted}
        jobs = [
            SearchJob(*pair, trainings[pair], self.study.rules, self.study.grid)
            for pair in wanted
            if found[pair] is None
        ]
        for job, result in self._run(jobs, "Searching"):
            self.store.put((job.dataset, job.learner, SEARCH), result)
            found[job.dataset, job.learner] = result
        settled = dict(trainings)
        for pair, best in found.items():
            if best is None:
                del settled[pair]
            else:
                parameters = {**trainings[pair].parameters, **best}
                share = parameters.pop("train_share")
                if parameters.pop("curves", None):  # which ensprune 0.1 did not store
                    self.searches[pair] = best
                settled[pair] = replace(trainings[pair], train_share=share, parameters=parameters)
        return settled

    def complete(self, trainings: _Trainings, runs: int) -> dict[Key, JobResult]:
        """Return every task's record, after running the methods that it has no scores for."""
        methods = [variant for variant in self.study.methods if not variant.lacks_extra]
        records: dict[Key, JobResult] = {}
        jobs = []
        for run, (pair, training) in product(range(1, runs + 1), trainings.items()):
            if stored := self.store.get((*pair, run)):
                records[*pair, run] = stored
            if left := tuple(v for v in methods if not stored or v.label not in stored["scores"]):
                jobs.append(RunJob(*pair, run, training, self.study.rules, left))
        for job, result in self._run(jobs, "Running tasks"):
            key = (job.dataset, job.learner, job.run)
            records[key] = _merged(records[key], result) if key in records else result
            self.store.put(key, records[key])
            self.computed += 1
            for label, error in result["errors"].items():
                self._fail(job, f"The method {label} failed: {error}")
        return records

    def _run(self, jobs: Sequence[J], description: str) -> Iterator[tuple[J, JobResult]]:
        with closing(execute(jobs, self.tables, self.n_jobs, self.scheduler)) as outcomes:
            for job, outcome in track(outcomes, description, self.progress, len(jobs)):
                if isinstance(outcome, BaseException):
                    self._fail(job, f"A task failed: {describe(outcome)}")
                else:
                    yield job, outcome

    def _fail(self, job: object, cause: str) -> None:
        assert isinstance(job, RunJob | SearchJob)
        step = f"run {job.run}" if isinstance(job, RunJob) else SEARCH
        self.failed[cause].append(f"{job.dataset}/{job.learner}/{step}")
        if len(self.failed[cause]) == 1:
            warn(f"{self.failed[cause][0]}: {cause}")


def _merged(old: JobResult, new: JobResult) -> JobResult:
    """Add the methods that were tried again to those that had finished."""
    seconds = {step: old["seconds"][step] + new["seconds"][step] for step in ("training", "total")}
    seconds["selection"] = old["seconds"]["selection"] | new["seconds"]["selection"]
    return {"scores": old["scores"] | new["scores"], "errors": new["errors"], "seconds": seconds}


def _report(
    work: _Work, records: dict[Key, JobResult], folder: Path, notes: list[str], missing: list[str]
) -> Study:
    # These bring in matplotlib.
    from ensprune._study.curves import Searched
    from ensprune._study.summary import remove_summary, summarise

    study = work.study
    summary = None
    results = scores_table(records, [WHOLE, *(variant.label for variant in study.methods)])
    timings = timings_table(records)
    failures = [
        f"{cause.rstrip('.')}. In {counted(len(tasks), 'task')}: {listing(sorted(tasks), 5)}."
        for cause, tasks in sorted(work.failed.items())
    ]
    if records:
        write_table(results, folder / "results.csv")
        write_table(timings, folder / "timings.csv")
    if (results["method"] == study.reference).any():
        summary = summarise(
            results,
            name=study.name,
            metric=study.rules.metric,
            greater_is_better=get_metric(study.rules.metric).greater_is_better,
            reference=study.reference,
            notes=[*notes, *failures],
            searches=[Searched(*pair, **found) for pair, found in work.searches.items()],
        )
        summary.write(folder)
    elif records:
        remove_summary(folder)
    return Study(results, timings, summary, tuple(failures), tuple(missing), work.computed, folder)

"""The way in from Python: sites and models to run, report on and plan for."""

from collections.abc import Iterable, Sequence
from dataclasses import fields
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from callsite.config.load import config_path, load_config
from callsite.config.schema import Config
from callsite.core.errors import CallsiteError, suggest
from callsite.core.model import Model
from callsite.core.results import Results
from callsite.core.site import Site
from callsite.store.files import STATE_FOLDER, STUDENTS_FOLDER
from callsite.store.live import read_live
from callsite.study.assemble import assemble_sites
from callsite.study.cascades import with_signals
from callsite.study.collect import Tables, collect
from callsite.study.imported import imported_sites
from callsite.study.study import Study, StudyModel

if TYPE_CHECKING:
    from callsite.learning.learn import Learned
    from callsite.planning.plan import Plan
    from callsite.report.build import Report
    from callsite.running.summary import RunSummary
    from callsite.traffic.deployment import Deployment


class Project:
    """Sites and models, with their trials in `.callsite/` inside `folder`."""

    def __init__(
        self,
        sites: Iterable[Site],
        models: Iterable[Model],
        *,
        reference: str | None = None,
        folder: str | Path = ".",
    ) -> None:
        self.folder = Path(folder).expanduser()
        _names("reference", () if reference is None else [reference])
        self.study = Study(sites, models, reference, self.folder.absolute())
        self._config = Config()
        self._tables: Tables | None = None
        self._path: Path | None = None

    @classmethod
    def load(cls, config: str | Path | None = None, *, read_ahead: bool = False) -> Self:
        """Reads a config, by default ./callsite.toml. With none there, it opens what was imported.

        With `read_ahead`, the store is read while the cases are, and the first results are of that moment.
        """
        path = config_path(config)
        if config is None and not path.exists() and Path(STATE_FOLDER).is_dir():
            return cls(imported_sites(path.parent).values(), ())
        settings = load_config(path)
        models = [section.build(name) for name, section in settings.models.items()]
        folder = path.parent.absolute()
        candidates = (StudyModel(model, folder) for model in models if not model.judge_only)
        tables = Tables(folder, candidates) if read_ahead else None
        project = cls(
            assemble_sites(settings, path), models, reference=settings.reference, folder=path.parent
        )
        project._tables = tables
        project._config, project._path = settings, path
        return project

    def run(
        self,
        *,
        models: Sequence[str] = (),
        sites: Sequence[str] = (),
        repeat: int = 1,
        limit: int | None = None,
        budget: float | None = None,
        force: bool = False,
        retry: bool = False,
        race: bool = False,
        ray: str | None = None,
    ) -> "RunSummary":
        """Fills in the missing trials. The arguments are the flags of `callsite run`."""
        from callsite.running.run import run_study
        from callsite.running.workloads import RunOptions

        options = RunOptions(
            models=_names("models", models),
            sites=_names("sites", sites),
            repeat=repeat,
            limit=limit,
            budget=budget,
            force=force,
            retry=retry,
            race=race,
            ray=ray,
        )
        self._tables = None
        return run_study(self.study, options)

    def results(self) -> Results:
        tables, self._tables = self._tables, None
        results = with_signals(self.study, collect(self.study, tables))
        if (self.folder / STUDENTS_FOLDER).exists():
            from callsite.learning.kept import with_students

            results = with_students(self.study, results)
        return self.deployment.marked(results)

    def learn(self, *, sites: Sequence[str] = (), encoder: str | None = None) -> list["Learned"]:
        """Learns a student at each site whose answers come from a fixed set. It calls no model."""
        from callsite.traffic.students import learn_students

        return learn_students(self.study, self._path, _names("sites", sites), encoder or self._config.encoder)

    @cached_property
    def deployment(self) -> "Deployment":
        from callsite.traffic.deployment import Deployment

        return Deployment(self.study, self._config)

    def report(
        self, *, reference: str | None = None, margin: float = 5.0, require_proof: bool = True
    ) -> "Report":
        from callsite.report.build import build_report

        return build_report(
            self.results(),
            read_live(self.study.folder),
            reference=reference,
            margin=margin,
            require_proof=require_proof,
        )

    def plan(self, *, reference: str | None = None, **limits: Any) -> "Plan":
        """Chooses a model for each site. The limits are the flags of `callsite plan`, as in max_loss=1.5."""
        from callsite.planning.limits import Limits
        from callsite.planning.plan import make_plan

        known = [field.name for field in fields(Limits)]
        for name in limits:
            if name not in known:
                raise CallsiteError(f'plan() has no limit "{name}". {suggest(name, known)}')
        return make_plan(self.results(), Limits(**limits), reference=reference)


def _names(argument: str, given: Iterable[str]) -> list[str]:
    names = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    for name in names:
        if not isinstance(name, str):
            raise CallsiteError(
                f"{argument} takes names, and was given a {type(name).__name__}. Give its name."
            )
    return names

"""The parts of a hub's `hub-config/tasks.json` that say what each task's output may be."""

import functools
from pathlib import Path

import msgspec

from hullwatch.events import MAX_NAME
from hullwatch_worker.common.errors import HullwatchError
from hullwatch_worker.tables.hubs.folders import MODEL_OUTPUT
from hullwatch_worker.tables.questions import TableQuestion


class Choices(msgspec.Struct, dict=True):
    required: list[str | float | bool | None] | None = None
    optional: list[str | float | bool | None] | None = None

    @functools.cached_property
    def texts(self) -> dict[str, None]:
        """In order, as a table spells them. With no choice, the cell is empty."""
        given = [*(self.required or ()), *(self.optional or ())] or [None]
        return dict.fromkeys("" if c in (None, "NA") else _spelt(c) for c in given)


def _spelt(choice: object) -> str:
    return str(choice).removesuffix(".0") if isinstance(choice, float) else str(choice)


class Values(msgspec.Struct):
    type: str = "double"
    minimum: float | None = None
    maximum: float | None = None


class SampleIds(msgspec.Struct):
    is_required: bool = False


class OutputType(msgspec.Struct):
    output_type_id: Choices = msgspec.field(default_factory=Choices)
    output_type_id_params: SampleIds = msgspec.field(default_factory=SampleIds)
    value: Values = msgspec.field(default_factory=Values)
    is_required: bool | None = None  # since version 4 of the schema

    @property
    def required(self) -> bool:
        if self.is_required is not None:
            return self.is_required
        return bool(self.output_type_id.required) or self.output_type_id_params.is_required


class Target(msgspec.Struct):
    target_keys: dict[str, str | list[str]] | None = None
    target_units: str = ""


class ModelTask(msgspec.Struct):
    task_ids: dict[str, Choices]
    output_type: dict[str, OutputType]
    target_metadata: list[Target] = []


class Round(msgspec.Struct):
    model_tasks: list[ModelTask]


class Config(msgspec.Struct):
    rounds: list[Round]

    def model_tasks(self, question: TableQuestion) -> list[ModelTask]:
        """Those that the question's task is one of."""
        task = question.task or {}
        return [
            model_task
            for each in self.rounds
            for model_task in each.model_tasks
            if all(task.get(name, "") in ids.texts for name, ids in model_task.task_ids.items())
        ]

    def describe(self, question: TableQuestion) -> None:
        """Give a numeric question the bounds and the unit that the hub gives its values."""
        if (quantity := question.quantity) is None:
            return
        for model_task in self.model_tasks(question):
            for kind in "mean", "median", "sample", "quantile":
                if output := model_task.output_type.get(kind):
                    quantity.min, quantity.max = output.value.minimum, output.value.maximum
            for target in model_task.target_metadata:
                if all(
                    pair in (question.task or {}).items()
                    for pair in (target.target_keys or {}).items()
                ):
                    quantity.unit = target.target_units[:MAX_NAME]


def read(hub: Path) -> Config | None:
    path = hub / "hub-config" / "tasks.json"
    try:
        if not path.is_file():
            return None
        return msgspec.json.decode(path.read_text("utf-8-sig"), type=Config)
    except (OSError, UnicodeError, msgspec.DecodeError) as error:
        raise HullwatchError(f"cannot read {path}: {error}") from None


def beside(file: str) -> Config | None:
    """That of the hub whose model output this file is in."""
    folders = [folder for folder in Path(file).absolute().parents if folder.name == MODEL_OUTPUT]
    return read(folders[0].parent) if folders else None

"""What is where in a hub's folder, and which of its models an ensemble should pool."""

import fnmatch
import re
from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import NamedTuple

from hullwatch_worker.common.errors import HullwatchError, UsageError
from hullwatch_worker.tables import files

SUBMISSION = re.compile(r"(\d{4}-\d\d-\d\d)-([^.]+)")  # a file's name: the round, then the model
MODEL_OUTPUT, TARGET_DATA = "model-output", "target-data"


class Submission(NamedTuple):
    round: date
    model: str
    path: Path


def is_day(text: str) -> bool:
    try:
        return date.fromisoformat(text).isoformat() == text
    except ValueError:
        return False


def submissions(hub: Path) -> list[Submission]:
    found = [
        Submission(date.fromisoformat(named[1]), named[2], path)
        for path in files.in_folder(hub / MODEL_OUTPUT)
        if (named := SUBMISSION.match(path.name)) and is_day(named[1])
    ]
    if not found:
        raise UsageError(
            f"{hub} is not a hub's folder: it has no file such as "
            f"{MODEL_OUTPUT}/team-model/2026-01-31-team-model.csv"
        )
    return sorted(found)


def left_out(hub: Path, model: str, patterns: Sequence[str]) -> str | None:
    """Why the model is not to be pooled, if it is not."""
    import yaml

    if any(fnmatch.fnmatchcase(model, pattern) for pattern in patterns):
        return "that --exclude names"
    for path in (hub / "model-metadata" / f"{model}.{suffix}" for suffix in ("yml", "yaml")):
        try:
            metadata = yaml.safe_load(path.read_bytes()) if path.is_file() else None
        except (OSError, yaml.YAMLError, ValueError, RecursionError) as error:
            raise HullwatchError(f"cannot read {path}: {' '.join(str(error).split())}") from None
        if isinstance(metadata, dict) and metadata.get("designated_model") is False:
            return "with designated_model false"
        if isinstance(metadata, dict) and metadata.get("ensemble_of_hub_models") is True:
            return "with ensemble_of_hub_models true"
    return None

"""The flags and arguments that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Config = Annotated[Path | None, Option(metavar="FILE", help="A TOML file of settings.")]
Kafka = Annotated[str | None, Option(metavar="HOST:PORT,...", help="Default: localhost:9092.")]
Redis = Annotated[str | None, Option(metavar="URL", help="Default: redis://localhost:6379/0.")]
Namespace = Annotated[
    str | None, Option(metavar="NAME", help="Prefix of topics and keys. Default: hullwatch.")
]
Http = Annotated[
    str | None,
    Option(metavar="HOST:PORT", help="Serves metrics and probes. Default: 127.0.0.1:6066."),
]
MinCrowd = Annotated[int | None, Option(help="Fewest forecasters for an alert. Default: 5.")]
Margin = Annotated[float | None, Option(help="Hull distance that opens an alert. Default: 0.02.")]
Strict = Annotated[
    bool | None,
    Option("--strict/--no-strict", help="Refuse undeclared questions and unknown fields."),
]

Logs = Annotated[
    list[Path],
    Argument(
        metavar="LOG...",
        help="Event logs, or CSV, TSV, Excel or Parquet tables; - is a log on standard input.",
        readable=False,  # checked on opening, with a message of one line
    ),
]
Json = Annotated[bool, Option("--json", help="Print JSON Lines on a terminal too.")]

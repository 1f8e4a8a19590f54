from hullwatch_worker.cli import options
from hullwatch_worker.cli.table_flags import takes_tables
from hullwatch_worker.tables.hints import Hints


@takes_tables
def evaluate(
    logs: options.Logs,
    hints: Hints,
    min_crowd: options.MinCrowd = None,
    margin: options.Margin = None,
    config: options.Config = None,
) -> None:
    """Score the pools and the alerts, on each log from a cold start.

    Prints Markdown tables. A pool's gain is the share of the average's Brier score that it saves
    at the last moment, or on numeric questions, of the median's scaled WIS. "Whole life" is the
    consensus's gain over all of a question's days, and "covers" is how often the 50% and 90%
    intervals held. An alert's lift is how many points more often it came true than the average
    then said, by the first of its kind on each resolved question or threshold. Its share is of the
    questions that had a crowd. Spreadsheets are read together, as one log.
    """
    from hullwatch_worker.commands.evaluating import tables
    from hullwatch_worker.commands.logfiles import Logs
    from hullwatch_worker.common import settings
    from hullwatch_worker.kafka.bulk import prepare_for_bulk

    rules = settings.load(config, min_crowd=min_crowd, margin=margin)
    crowds = Logs.apart(logs, hints)  # a wrong name stops it before any work
    prepare_for_bulk()
    print(tables(crowds, rules))

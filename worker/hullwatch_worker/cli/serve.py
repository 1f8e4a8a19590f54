from typing import Annotated

from typer import Option

from hullwatch_worker.cli import options
from hullwatch_worker.common.terminal import log_as_a_service


def serve(
    listen: Annotated[
        str | None,
        Option(
            metavar="HOST:PORT",
            help="Default: 127.0.0.1:8066. Any but a loopback address needs HULLWATCH_SERVE_TOKEN.",
        ),
    ] = None,
    leaderboard: Annotated[
        bool, Option("--leaderboard", help="Serve the leaderboard, which names forecasters.")
    ] = False,
    kafka: options.Kafka = None,
    namespace: options.Namespace = None,
    config: options.Config = None,
) -> None:
    """Serve the live page and a JSON API, until SIGTERM.

    The API takes events only if HULLWATCH_SERVE_WRITE_TOKEN is set.
    """
    import uvloop

    from hullwatch_worker.common import settings
    from hullwatch_worker.web.guard import check_settings

    chosen = settings.load(
        config,
        kafka=kafka,
        namespace=namespace,
        serve_listen=listen,
        serve_leaderboard=leaderboard or None,
    )
    check_settings(chosen)

    from hullwatch_worker.web import server

    log_as_a_service(chosen.log_level)
    uvloop.run(server.serve(chosen))

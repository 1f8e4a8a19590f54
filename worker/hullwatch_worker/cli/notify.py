from typing import Annotated

from typer import Option

from hullwatch_worker.cli import options
from hullwatch_worker.common.terminal import log_as_a_service


def notify(
    url: Annotated[
        str | None,
        Option(
            "--url",
            metavar="URL",
            help="One receiver, beside any in the file. Other users of this machine can see a "
            "flag, so prefer HULLWATCH_NOTIFY_URL. Its secret is HULLWATCH_NOTIFY_SECRET.",
        ),
    ] = None,
    name: Annotated[
        str | None, Option(help="What its progress is kept under. Default: a hash of the URL.")
    ] = None,
    style: Annotated[
        str | None, Option("--format", metavar="standard|slack", help="Default: standard.")
    ] = None,
    level: Annotated[
        str | None,
        Option(metavar="warning|routine", help="The lowest level delivered. Default: warning."),
    ] = None,
    kinds: Annotated[
        str | None,
        Option(metavar="escape,shift,move", help="The kinds of alert delivered. Default: all."),
    ] = None,
    tags: Annotated[
        str | None,
        Option(metavar="TAG,...", help="Only questions with one of these tags. Default: all."),
    ] = None,
    cooldown: Annotated[
        float | None,
        Option(metavar="SECONDS", help="Between alerts on one question. Default: 3600."),
    ] = None,
    max_age: Annotated[
        float | None,
        Option(metavar="SECONDS", help="Skip alerts raised by older events. Default: 86400."),
    ] = None,
    max_per_hour: Annotated[
        int | None,
        Option(metavar="N", help="The rest go into a digest; 0 for no limit. Default: 60."),
    ] = None,
    page_url: Annotated[
        str | None,
        Option(metavar="URL", help="Where people open `serve`, for a link in each message."),
    ] = None,
    http: Annotated[
        str | None,
        Option(metavar="HOST:PORT", help="Serve /metrics, /healthz and /readyz. Default: off."),
    ] = None,
    test: Annotated[
        bool, Option("--test", help="Send each receiver a made-up alert, and stop.")
    ] = False,
    kafka: options.Kafka = None,
    namespace: options.Namespace = None,
    config: options.Config = None,
) -> None:
    """Deliver warnings to webhooks or Slack, until SIGTERM."""
    import asyncio

    from hullwatch_worker.common import settings
    from hullwatch_worker.notify import service
    from hullwatch_worker.notify.receivers import receivers_of

    chosen = settings.load(
        config,
        kafka=kafka,
        namespace=namespace,
        notify_url=url,
        notify_name=name,
        notify_format=style,
        notify_level=level,
        notify_kinds=kinds,
        notify_tags=tags,
        notify_cooldown=cooldown,
        notify_max_age=max_age,
        notify_max_per_hour=max_per_hour,
        notify_page_url=page_url,
        notify_http=http,
    )
    receivers = receivers_of(chosen)
    log_as_a_service(chosen.log_level)
    asyncio.run((service.try_out if test else service.serve)(chosen, receivers))

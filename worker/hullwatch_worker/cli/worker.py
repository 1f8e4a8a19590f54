from hullwatch_worker.cli import options


def worker(
    kafka: options.Kafka = None,
    redis: options.Redis = None,
    namespace: options.Namespace = None,
    http: options.Http = None,
    min_crowd: options.MinCrowd = None,
    margin: options.Margin = None,
    strict: options.Strict = None,
    config: options.Config = None,
) -> None:
    """Run the Faust worker, until SIGTERM."""
    from hullwatch_worker.common import settings

    chosen = settings.load_for_engine(
        config,
        kafka=kafka,
        redis=redis,
        namespace=namespace,
        http=http,
        min_crowd=min_crowd,
        margin=margin,
        strict=strict,
    )
    from hullwatch_worker.service.process import main

    main(chosen)

"""The demo's worker. It loads or compiles the engine while Kafka and Redis are fetched and started.

Its argument is its settings file, which appears once they are up.
"""

import sys
import time
from pathlib import Path

from hullwatch_worker.common import settings
from hullwatch_worker.kafka.bulk import compile_ahead
from hullwatch_worker.service.process import main

if __name__ == "__main__":
    compile_ahead()
    config = Path(sys.argv[1])
    while not config.exists():
        time.sleep(0.02)
    main(settings.load_for_engine(config))

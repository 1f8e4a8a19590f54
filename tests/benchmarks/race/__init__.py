"""Race the worker against Kafka Streams on one job, and check every answer. See README.md."""

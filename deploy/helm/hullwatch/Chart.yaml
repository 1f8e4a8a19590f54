apiVersion: v2
name: hullwatch
description: hullwatch workers, for a Kafka and a Redis that you already run
type: application
version: 0.2.0
appVersion: 0.2.0

"""The chart, and sets of values for it."""

from tests.deploy.tools import DEPLOY

CHART = DEPLOY / "helm/hullwatch"
LEAST = {
    "image": {"repository": "registry.example/hullwatch"},
    "settings": {"kafka": "kafka:9092", "redis": "redis://redis:6379/0"},
}
MOST = LEAST | {
    "settings": {
        "kafka": "a:9093,b:9093",
        "redis": "rediss://worker@redis:6379/0",
        "min_crowd": 2_000_000,  # Helm reads numbers as floats, and writes this one as 2e+06
        "kafka_sasl_mechanism": "SCRAM-SHA-512",
        "kafka_username": "hullwatch",
        "weights": {"recency": True, "forecasters": {'bot "7".é\n': 0.25, "42": 0}},
    },
    "secrets": {"existing": "mine", "kafkaPassword": "hunter2: {é}", "redisPassword": "hunter3"},
    "tls": {"kafkaCa": "ca", "kafkaClient": "client", "redisCa": "ca", "redisClient": "client"},
    "monitoring": {"enabled": True, "labels": {"release": "prometheus"}},
}
PAGE = LEAST | {"page": {"enabled": True}, "secrets": {"serveToken": "a-token-for-the-page"}}
NOTIFY = LEAST | {"notify": {"enabled": True}, "secrets": {"existing": "mine"}}
EVERYTHING = MOST | {
    "page": {"enabled": True},
    "notify": {"enabled": True},
    "imagePullSecrets": [{"name": "registry"}],
    "podAnnotations": {"team": "forecasts"},
    "nodeSelector": {"pool": "steady"},
    "tolerations": [{"key": "steady", "operator": "Exists"}],
}

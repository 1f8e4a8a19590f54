image:
  repository: "" # required: where you pushed the image built from deploy/Dockerfile
  tag: "" # default: the chart's appVersion
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Workers beyond the number of partitions stand by.
replicas: 2

# Becomes the worker's TOML file, so any of its keys may go here, except passwords.
settings:
  kafka: "" # required: HOST:PORT,...
  redis: "" # required: redis://HOST:6379/0 or rediss://...
  namespace: hullwatch
  # kafka_tls: true
  # kafka_sasl_mechanism: SCRAM-SHA-512
  # kafka_username: hullwatch
  # weights:
  #   recency: true
  #   forecasters: { bot-7: 0.25 }

secrets:
  # A Secret of yours whose keys are variables: HULLWATCH_KAFKA_PASSWORD, HULLWATCH_REDIS_PASSWORD.
  existing: ""
  # Or let the chart make one. Helm then keeps these in the release's record too.
  kafkaPassword: ""
  redisPassword: ""
  serveToken: ""
  serveWriteToken: "" # turns on POST /api/events

# The live page and its API, behind a Service. It needs secrets.serveToken, or
# HULLWATCH_SERVE_TOKEN in secrets.existing.
page:
  enabled: false
  replicas: 1
  resources:
    requests: { cpu: 100m, memory: 512Mi }
    limits: { memory: 2Gi }

# Delivers warnings to one receiver. It needs HULLWATCH_NOTIFY_URL in secrets.existing, and
# HULLWATCH_NOTIFY_SECRET there too unless settings.notify_format is slack.
notify:
  enabled: false
  replicas: 1
  resources:
    requests: { cpu: 50m, memory: 256Mi }
    limits: { memory: 1Gi }

# Names of Secrets of yours. Either Kafka one turns kafka_tls on.
tls:
  kafkaCa: "" # with ca.crt
  kafkaClient: "" # with tls.crt and tls.key
  redisCa: "" # with ca.crt
  redisClient: "" # with tls.crt and tls.key

# A worker keeps its partitions' state in memory: watch hullwatch_state_bytes.
resources:
  requests: { cpu: 500m, memory: 1Gi }
  limits: { memory: 2Gi }

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  seccompProfile: { type: RuntimeDefault }
securityContext:
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities: { drop: [ALL] }

# Five minutes, since a node whose CPU model differs from the builder's compiles the kernels again.
startupProbe: { periodSeconds: 5, timeoutSeconds: 5, failureThreshold: 60 }
livenessProbe: { periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 6 }
readinessProbe: { periodSeconds: 5, timeoutSeconds: 5, failureThreshold: 3 }

# A PodMonitor and the alerting rules. Needs the Prometheus Operator.
monitoring:
  enabled: false
  labels: {} # whatever your Prometheus selects them by

podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}

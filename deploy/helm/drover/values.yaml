image:
  # Required. Build it from deploy/Dockerfile.
  repository: ""
  # The chart's appVersion unless given.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# A Secret of yours with the keys nats, redis, encryption-key and api-keys. Each of its keys, these and any others, is a
# file in /run/secrets/drover. Restart the pods after changing it.
secretName: drover

# Flags for both roles, by their names in docs/configuration.md.
config:
  # Required: s3://bucket/prefix
  store: ""
  nats: file:/run/secrets/drover/nats
  redis: file:/run/secrets/drover/redis
  encryption-key: file:/run/secrets/drover/encryption-key
  log-format: json
  # Use "[::]:7070" where pods have only IPv6. The port must stay.
  listen: 0.0.0.0:7070
  # s3-endpoint: https://s3.internal
  # nats-ca: /run/secrets/drover/ca.pem

# For both roles, such as S3's AWS_REGION, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
env: []
envFrom: []

serviceAccount:
  # Such as the role that may use the bucket.
  annotations: {}

dispatcher:
  replicas: 2
  config:
    api-keys: file:/run/secrets/drover/api-keys
    # public-url is the Ingress's if there is one, and else the Service's.
  resources:
    requests: { cpu: 250m, memory: 256Mi }
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []

worker:
  # Unless autoscaling is on.
  replicas: 2
  config:
    capacity: 16
    drain-timeout: 60
  # On cgroup v2, a container that reaches its memory limit is killed whole, so none is set.
  resources:
    requests: { cpu: "2", memory: 4Gi }
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  # Where running sessions keep their files.
  scratch:
    emptyDir: {}
  # The runtime's default profile forbids the jail's namespaces. With deploy/seccomp.json on the nodes, give
  # {type: Localhost, localhostProfile: drover.json}.
  seccompProfile:
    type: Unconfined
  # For a cluster whose pods cannot have user namespaces. The worker still does not run as root.
  privileged: false

service:
  type: ClusterIP
  port: 80

ingress:
  enabled: false
  className: ""
  host: ""
  # The Secret with its certificate.
  tlsSecretName: ""
  # Raise the controller's read timeout above your longest batch, and its body limit above your largest upload.
  annotations: {}

# Has the Prometheus Operator scrape both roles.
podMonitor:
  enabled: false
  labels: {}

# Scales the workers with KEDA, on the slots in use and the jobs that wait.
autoscaling:
  enabled: false
  # Required: a Prometheus that scrapes the dispatchers, with the labels `namespace` and `pod`.
  prometheusUrl: ""
  minReplicas: 2
  maxReplicas: 20
  # The percentage of slots to keep in use. The rest is room for new sessions, and for those of a worker that stops.
  targetUse: 70
  # How many waiting jobs count as one slot in use.
  jobsPerSlot: 4

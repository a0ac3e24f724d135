image:
  repository: registry.example.com/drover
  pullSecrets: [{ name: registry }]
config:
  store: s3://snapshots/drover
  s3-endpoint: https://s3.example.com
  nats-ca: /run/secrets/drover/ca.pem
  max-memory-bytes: 2147483648
env: [{ name: AWS_REGION, value: eu-west-1 }]
envFrom: [{ secretRef: { name: drover-s3 } }]
dispatcher:
  config:
    embed-origins: [https://app.example.com]
worker:
  privileged: true
  podAnnotations: { team: automation }
  scratch:
    hostPath: { path: /mnt/scratch }
ingress: { enabled: true, className: public, host: drover.example.com, tlsSecretName: drover-tls }
podMonitor:
  enabled: true
  labels: { release: prometheus }
autoscaling: { enabled: true, prometheusUrl: "http://prometheus.monitoring:9090" }

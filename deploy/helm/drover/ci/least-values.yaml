image:
  repository: registry.example.com/drover
config:
  store: s3://snapshots/drover

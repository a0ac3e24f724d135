apiVersion: v2
name: drover
description: A self-hosted fleet of Chrome sessions. It uses a NATS, a Redis and an S3 bucket that you provide.
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"

apiVersion: v2
name: detent
description: A clustered job scheduler on PostgreSQL
type: application
version: 0.3.0
appVersion: 0.3.0
# The first with stable gRPC probes.
kubeVersion: ">=1.27.0-0"

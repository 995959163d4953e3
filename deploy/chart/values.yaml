# Give one of url and existingSecret. Everything else has a default.
database:
  url: ""
  # A Secret that holds the URL under `key`.
  existingSecret: ""
  key: url

image:
  repository: detent
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

tls:
  # Turn this off only where a service mesh encrypts the traffic. Tokens are still checked.
  enabled: true
  # A Secret with tls.crt, tls.key and ca.crt, as cert-manager makes. Without one, the chart makes
  # an authority, keeps it across upgrades, and signs a certificate with it.
  existingSecret: ""
  # Further names or addresses for the chart's certificate.
  extraNames: []
  extraAddresses: []
  # A Secret with ca.crt. Every caller then needs a certificate that it has signed.
  clientCaSecret: ""

access:
  # Entries of the access file, by name. One with neither token_sha256 nor certificate gets a token,
  # in the Secret RELEASE-caller-NAME. Set an entry to null to remove it.
  callers:
    admin: {roles: [admin], namespaces: ["*"]}
    metrics: {roles: [read], namespaces: ["*"]}
    # billing: {roles: [schedule, work], namespaces: [billing], handlers: [bill]}
  # Instead, a Secret that holds the whole file as access.yaml.
  existingSecret: ""

# Flags of detentd, without their dashes.
settings:
  log-format: json
  # A stopping node serves until the Services have dropped it.
  shutdown-delay: 5s
# Must be longer than shutdown-delay and shutdown-grace together.
terminationGracePeriodSeconds: 30

# "[::]" in a cluster with IPv6.
listenHost: 0.0.0.0
clusterDomain: cluster.local
service:
  type: ClusterIP
  annotations: {}

# With autoscaling, the least.
replicas: 3
autoscaling:
  enabled: true
  # Each node opens up to 14 connections to the database.
  maxReplicas: 6
  targetCpuPercent: 80
disruptionBudget:
  enabled: true
  maxUnavailable: 1
# Where the nodes are spread. DoNotSchedule makes that a rule.
spread:
  kubernetes.io/hostname: ScheduleAnyway
  topology.kubernetes.io/zone: ScheduleAnyway

resources:
  requests: {cpu: 500m, memory: 256Mi}
  # At least three times the setting max-queued-bytes.
  limits: {memory: 1Gi}

migration:
  # Migrates before any node is replaced, so that a failure leaves the old ones running.
  enabled: true

networkPolicy:
  enabled: true
  # Who may reach gRPC and HTTP: the pods of this namespace.
  clients:
    - podSelector: {}
  # Who else may reach HTTP, for the metrics.
  scrapers:
    - namespaceSelector: {}
      podSelector:
        matchLabels: {app.kubernetes.io/name: prometheus}
  # Rules for reaching the database. With any, the nodes can reach nothing else but DNS.
  egress: []

monitoring:
  # These two are made only where the Prometheus Operator is installed.
  serviceMonitor: true
  alerts: true
  # A ConfigMap for Grafana's sidecar.
  dashboard: true
  # The labels by which your Prometheus selects the first two.
  labels: {}
  interval: 15s
  # With access.existingSecret, a Secret whose `token` may read every namespace.
  tokenSecret: ""
  # Laid over the ServiceMonitor's own, as for a client certificate.
  tlsConfig: {}

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

podAnnotations: {}
podLabels: {}

# These reach the migration's pod too.
serviceAccountName: ""
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

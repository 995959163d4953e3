{{- $name := include "detent.name" . }}
{{- $monitoring := .Values.monitoring }}
{{- if and $monitoring.serviceMonitor (.Capabilities.APIVersions.Has "monitoring.coreos.com/v1/ServiceMonitor") }}
{{- $tokenSecret := $monitoring.tokenSecret }}
{{- with .Values.access.callers.metrics }}
  {{- if not (or $tokenSecret $.Values.access.existingSecret .token_sha256 .certificate) }}
    {{- $tokenSecret = print $name "-caller-metrics" }}
  {{- end }}
{{- end }}
{{- if not (or $tokenSecret $monitoring.tlsConfig.cert) }}
  {{- fail "Prometheus has no way to read the metrics; give monitoring.tokenSecret, or set monitoring.serviceMonitor=false" }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "detent.metadata" (list . "") | nindent 2 }}
    {{- with $monitoring.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels:
      {{- include "detent.nodeLabels" . | nindent 6 }}
  endpoints:
    - port: http
      path: /metrics
      interval: {{ $monitoring.interval }}
      # The metrics' own label `namespace` is Detent's, and not that of Kubernetes.
      honorLabels: true
      {{- with $tokenSecret }}
      authorization:
        credentials: {name: {{ quote . }}, key: token}
      {{- end }}
      {{- if .Values.tls.enabled }}
      scheme: https
      {{- $ca := dict "secret" (dict "name" (include "detent.tlsSecret" .) "key" "ca.crt") }}
      {{- $tls := dict "ca" $ca "serverName" (print $name "." .Release.Namespace ".svc") }}
      {{- range $key, $value := $monitoring.tlsConfig }}{{ $_ := set $tls $key $value }}{{ end }}
      tlsConfig: {{ toJson $tls }}
      {{- end }}
{{- end }}
{{- if and $monitoring.alerts (.Capabilities.APIVersions.Has "monitoring.coreos.com/v1/PrometheusRule") }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "detent.metadata" (list . "") | nindent 2 }}
    {{- with $monitoring.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if $monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "detent.metadata" (list . "-dashboard") | nindent 2 }}
    grafana_dashboard: "1"
data:
  detent.json: {{ .Files.Get "files/dashboard.json" | toJson }}
{{- end }}

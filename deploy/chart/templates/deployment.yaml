{{- $name := include "detent.name" . }}
{{- $secrets := dict
  "database" (.Values.database.existingSecret | default (print $name "-database"))
  "access" (.Values.access.existingSecret | default (print $name "-access")) }}
{{- if .Values.tls.enabled }}
{{- $_ := set $secrets "tls" (include "detent.tlsSecret" .) }}
{{- end }}
{{- with .Values.tls.clientCaSecret }}
{{- if not $.Values.tls.enabled }}{{ fail "tls.clientCaSecret needs tls.enabled" }}{{ end }}
{{- $_ := set $secrets "client-ca" . }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "detent.metadata" (list . "") | nindent 2 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  # Time for workers to find a new node before the next one goes.
  minReadySeconds: 5
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      {{- include "detent.nodeLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "detent.nodeLabels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- $revision := dict "detent/database-revision" (include "detent.databaseRevision" .) }}
        {{- merge $revision .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      {{- include "detent.pod" . | nindent 6 }}
      terminationGracePeriodSeconds: {{ .Values.terminationGracePeriodSeconds }}
      topologySpreadConstraints:
        {{- range $key, $policy := .Values.spread }}
        - topologyKey: {{ $key }}
          whenUnsatisfiable: {{ $policy }}
          maxSkew: 1
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "detent.nodeLabels" $ | nindent 14 }}
        {{- end }}
      containers:
        - {{ include "detent.container" . | indent 10 | trim }}
          args:
            - --database-url-file=/etc/detent/database/{{ .Values.database.key }}
            - --access-file=/etc/detent/access/access.yaml
            {{- if .Values.tls.enabled }}
            - --tls-cert-file=/etc/detent/tls/tls.crt
            - --tls-key-file=/etc/detent/tls/tls.key
            {{- else }}
            - --insecure
            {{- end }}
            {{- if .Values.tls.clientCaSecret }}
            - --tls-client-ca-file=/etc/detent/client-ca/ca.crt
            {{- end }}
            - --listen={{ .Values.listenHost }}:7070
            - --http-listen={{ .Values.listenHost }}:7071
            - --probe-listen={{ .Values.listenHost }}:7072
            {{- range $flag, $value := .Values.settings }}
            {{- /* As JSON, a large number is not written with an exponent. */}}
            - {{ print "--" $flag "=" (kindIs "string" $value | ternary $value (toJson $value)) | quote }}
            {{- end }}
          ports:
            - {name: grpc, containerPort: 7070}
            - {name: http, containerPort: 7071}
            - {name: probes, containerPort: 7072}
          # The kubelet speaks no TLS in a gRPC probe, so these have a port that serves nothing else.
          startupProbe:
            grpc: {port: 7072}
            periodSeconds: 1
            failureThreshold: 300
          livenessProbe:
            grpc: {port: 7072}
            timeoutSeconds: 5
          readinessProbe:
            grpc: {port: 7072, service: detent.v1.Scheduler}
            periodSeconds: 3
            timeoutSeconds: 3
          {{- include "detent.volumeMounts" (list . $secrets) | nindent 10 }}
      {{- include "detent.volumes" (list . $secrets) | nindent 6 }}

{{- if .Values.migration.enabled }}
{{- $secrets := dict "database" (.Values.database.existingSecret | default (print (include "detent.name" .) "-migrate")) }}
{{- with .Values.database.url }}
# A hook runs before the release's own Secret is made or changed, so it has a passing copy.
apiVersion: v1
kind: Secret
metadata:
  {{- include "detent.metadata" (list $ "-migrate") | nindent 2 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-weight: "-1"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
data:
  {{ $.Values.database.key }}: {{ b64enc . }}
{{- end }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "detent.metadata" (list . "-migrate") | nindent 2 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 2
  template:
    metadata:
      labels:
        {{- include "detent.releaseLabels" . | nindent 8 }}
        app.kubernetes.io/component: migration
    spec:
      {{- include "detent.pod" . | nindent 6 }}
      restartPolicy: Never
      containers:
        - {{ include "detent.container" . | indent 10 | trim }}
          args:
            - migrate
            - --database-url-file=/etc/detent/database/{{ .Values.database.key }}
          {{- include "detent.volumeMounts" (list . $secrets) | nindent 10 }}
      {{- include "detent.volumes" (list . $secrets) | nindent 6 }}
{{- end }}

{{/* Always contains "detent", by which the alerts find the nodes, and leaves room for a suffix. */}}
{{- define "detent.name" -}}
{{- if contains "detent" .Release.Name -}}
{{ .Release.Name }}
{{- else -}}
{{ .Release.Name | trunc 47 }}-detent
{{- end -}}
{{- end }}

{{- define "detent.tlsSecret" -}}
{{ .Values.tls.existingSecret | default (print (include "detent.name" .) "-tls") }}
{{- end }}

{{- define "detent.releaseLabels" -}}
app.kubernetes.io/name: detent
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "detent.nodeLabels" -}}
{{ include "detent.releaseLabels" . }}
app.kubernetes.io/component: node
{{- end }}

{{/* The name, namespace and labels of an object. Takes the root and a suffix for the name. */}}
{{- define "detent.metadata" -}}
{{- $root := first . -}}
name: {{ include "detent.name" $root }}{{ last . }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "detent.releaseLabels" $root | nindent 2 }}
  app.kubernetes.io/version: {{ $root.Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ $root.Release.Service }}
{{- end }}

{{/* What a Secret of this release holds in the cluster now. Takes the root, a suffix and a key. */}}
{{- define "detent.stored" -}}
{{- $root := first . -}}
{{- $name := print (include "detent.name" $root) (index . 1) -}}
{{ lookup "v1" "Secret" $root.Release.Namespace $name | dig "data" (last .) "" | b64dec }}
{{- end }}

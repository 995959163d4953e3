{{/* What the nodes' pods and the migration's have in common. */}}
{{- define "detent.pod" -}}
automountServiceAccountToken: false
{{- /* A Service's variables, such as DETENT_PORT, would look like flags. */}}
enableServiceLinks: false
securityContext: {{ toJson .Values.podSecurityContext }}
{{- with .Values.image.pullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
{{- range list "serviceAccountName" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
{{- if get $.Values . }}
{{ . }}: {{ get $.Values . | toJson }}
{{- end }}
{{- end }}
{{- end }}

{{- define "detent.container" -}}
name: detentd
image: {{ print .Values.image.repository ":" (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
command: [detentd]
securityContext: {{ toJson .Values.securityContext }}
resources: {{ toJson .Values.resources }}
terminationMessagePolicy: FallbackToLogsOnError
{{- with .Values.extraEnv }}
env: {{ toJson . }}
{{- end }}
{{- end }}

{{/*
The next two take the root, and a dict from folders in /etc/detent to the Secrets that fill them.
Whole folders are mounted, because only those follow a Secret's changes.
*/}}
{{- define "detent.volumeMounts" -}}
volumeMounts:
  {{- range $folder, $secret := last . }}
  - {name: {{ $folder }}, mountPath: /etc/detent/{{ $folder }}, readOnly: true}
  {{- end }}
  {{- range (first .).Values.extraVolumeMounts }}
  - {{ toJson . }}
  {{- end }}
{{- end }}

{{- define "detent.volumes" -}}
volumes:
  {{- range $folder, $secret := last . }}
  - name: {{ $folder }}
    secret: {secretName: {{ quote $secret }}, defaultMode: 0440}
  {{- end }}
  {{- range (first .).Values.extraVolumes }}
  - {{ toJson . }}
  {{- end }}
{{- end }}

{{/*
Changes when the URL does, which restarts the nodes. A hash would let whoever can list pods guess at
the password.
*/}}
{{- define "detent.databaseRevision" -}}
{{- if eq .Values.database.url (include "detent.stored" (list . "-database" .Values.database.key)) -}}
{{ include "detent.stored" (list . "-database" "revision") }}
{{- else -}}
{{ .Release.Revision }}
{{- end -}}
{{- end }}

{{- /* One file, because what is made at random here goes into several Secrets. */}}
{{- $name := include "detent.name" . }}
{{- $secrets := dict }}

{{- if eq (empty .Values.database.url) (empty .Values.database.existingSecret) }}
  {{- fail "give either database.url or database.existingSecret, and not both" }}
{{- end }}
{{- with .Values.database.url }}
  {{- $_ := set $secrets "-database" (dict $.Values.database.key . "revision" (include "detent.databaseRevision" $)) }}
{{- end }}

{{- $trust := dict }}
{{- if and .Values.tls.enabled (not .Values.tls.existingSecret) }}
  {{- $ca := dict }}
  {{- with include "detent.stored" (list . "-ca" "ca.key") }}
    {{- $ca = buildCustomCert (include "detent.stored" (list $ "-ca" "ca.crt") | b64enc) (b64enc .) }}
  {{- else }}
    {{- $ca = genCA (print $name "-ca") 3650 }}
  {{- end }}
  {{- /* localhost is for kubectl port-forward. */}}
  {{- $names := append .Values.tls.extraNames "localhost" }}
  {{- range list $name (print $name "-headless") }}
    {{- $short := print . "." $.Release.Namespace }}
    {{- $names = concat $names (list . $short (print $short ".svc") (print $short ".svc." $.Values.clusterDomain)) }}
  {{- end }}
  {{- $certificate := genSignedCert $name (append .Values.tls.extraAddresses "127.0.0.1") $names 3650 $ca }}
  {{- $trust = dict "ca.crt" $ca.Cert }}
  {{- $_ := set $secrets "-ca" (merge (dict "ca.key" $ca.Key) $trust) }}
  {{- $_ := set $secrets "-tls" (merge (dict "tls.crt" $certificate.Cert "tls.key" $certificate.Key) $trust) }}
{{- end }}

{{- if not .Values.access.existingSecret }}
  {{- $entries := list }}
  {{- range $caller, $rights := .Values.access.callers }}
    {{- if $rights }}
      {{- $entry := merge (dict "name" $caller) $rights }}
      {{- if not (or $rights.token_sha256 $rights.certificate) }}
        {{- $suffix := print "-caller-" $caller }}
        {{- $token := include "detent.stored" (list $ $suffix "token") | default (randAlphaNum 43) }}
        {{- $_ := set $entry "token_sha256" (sha256sum $token) }}
        {{- $_ := set $secrets $suffix (merge (dict "token" $token) $trust) }}
      {{- end }}
      {{- $entries = append $entries $entry }}
    {{- end }}
  {{- end }}
  {{- $_ := set $secrets "-access" (dict "access.yaml" (toYaml $entries)) }}
{{- end }}

{{- range $suffix, $files := $secrets }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "detent.metadata" (list $ $suffix) | nindent 2 }}
data:
  {{- range $file, $text := $files }}
  {{ $file }}: {{ b64enc $text | quote }}
  {{- end }}
{{- end }}

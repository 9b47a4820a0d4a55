{{- $config := .Values.config }}
{{- if not .Values.image }}
  {{- fail "set image to one that you have built from the project's Dockerfile" }}
{{- end }}
{{- if not $config.queues }}
  {{- fail "set config.queues, as in sq.yaml" }}
{{- end }}
{{- if not (or $config.tokens $config.login) }}
  {{- fail "set config.tokens or config.login, since the whole cluster can reach the queue" }}
{{- end }}
{{- if or $config.listen $config.data_dir }}
  {{- fail "leave config.listen and config.data_dir to the chart; service.port sets the port" }}
{{- end }}
{{- if and (eq .Values.mode "fleet") (eq (lower ($config.database | default "sqlite")) "sqlite") }}
  {{- fail "a fleet needs config.database to be a mysql:// URL; for SQLite, set mode to single" }}
{{- end -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "sq.name" . }}-config
  labels: {{- include "sq.labels" . | nindent 4 }}
data:
  sq.yaml: | {{- include "sq.config" $config | nindent 4 }}

{{- with .Values.monitoring }}
{{- if .enabled }}
{{- if not (and .token.name .token.key) }}
  {{- fail "set monitoring.token to the name and the key of a secret that holds a token with the read role" }}
{{- end }}
{{- $labels := mergeOverwrite (include "sq.labels" $ | fromYaml) .labels -}}
# A ServiceMonitor would miss all but the gateway, and would replace the metrics' own label "service".
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "sq.name" $ | quote }}
  labels: {{ toJson $labels }}
spec:
  selector:
    matchLabels: {{- include "sq.selector" $ | nindent 6 }}
  podMetricsEndpoints:
    - port: api
      authorization:
        credentials: {{ toJson .token }}
      {{- if $.Values.config.tls }}
      scheme: https
      tlsConfig: {{ toJson .tlsConfig }}
      {{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "sq.name" $ | quote }}
  labels: {{ toJson $labels }}
spec: {{- $.Files.Get "files/alerts.yml" | nindent 2 }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "sq.name" $ }}-dashboard
  labels: {{ mergeOverwrite (dict "grafana_dashboard" "1") $labels | toJson }}
data:
  submitqueue.json: {{ $.Files.Get "files/dashboard.json" | toJson }}
{{- end }}
{{- end }}

{{- if eq .Values.mode "fleet" }}
{{- $deployed := list "gateway" "orchestrator" "runway" }}
{{- range .Values.config.queues }}
  {{- if hasKey . "stovepipe" }}
    {{- $deployed = append $deployed "stovepipe" | uniq }}
  {{- end }}
{{- end }}
{{- range $service := $deployed }}
{{- $args := list "serve" $service }}
{{- if $.Values.migration.enabled }}
  {{- $args = append $args "--no-migrate" }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "sq.name" $ }}-{{ $service }}
  labels: {{- include "sq.labels" $ | nindent 4 }}
spec:
  replicas: {{ (get $.Values.services $service).replicas }}
  selector:
    matchLabels:
      {{- include "sq.selector" $ | nindent 6 }}
      app.kubernetes.io/component: {{ $service }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template: {{- include "sq.pod" (dict "root" $ "component" $service "args" $args) | nindent 4 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "sq.name" $ }}-{{ $service }}
  labels: {{- include "sq.labels" $ | nindent 4 }}
spec:
  # Unlike a minimum, this lets a node be drained that has a service's only replica.
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "sq.selector" $ | nindent 6 }}
      app.kubernetes.io/component: {{ $service }}
{{- end }}
{{- end }}

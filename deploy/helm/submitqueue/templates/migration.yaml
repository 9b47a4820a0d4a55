{{- if and (eq .Values.mode "fleet") .Values.migration.enabled -}}
# A hook runs before the release's own objects exist, so it brings its config with it.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "sq.name" . }}-migrate
  labels: {{- include "sq.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-weight: "-1"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
data:
  sq.yaml: | {{- include "sq.config" (mergeOverwrite (deepCopy .Values.config) .Values.migration.config) | nindent 4 }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "sq.name" . }}-migrate
  labels: {{- include "sq.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 4
  template: {{- include "sq.pod" (dict "root" . "component" "migrate" "args" (list "migrate")) | nindent 4 }}
{{- end }}

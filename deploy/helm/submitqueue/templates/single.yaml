{{- if eq .Values.mode "single" -}}
# A StatefulSet ends its pod before it starts the next, as SQLite needs.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ include "sq.name" . }}-server
  labels: {{- include "sq.labels" . | nindent 4 }}
spec:
  replicas: 1
  # With the default policy, a pod that a bad config keeps from starting is not replaced by the next upgrade.
  podManagementPolicy: Parallel
  serviceName: {{ include "sq.name" . | quote }}
  selector:
    matchLabels:
      {{- include "sq.selector" . | nindent 6 }}
      app.kubernetes.io/component: server
  template: {{- include "sq.pod" (dict "root" . "component" "server" "args" (list "serve")) | nindent 4 }}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: {{ quote .Values.persistence.size }}}
        {{- with .Values.persistence.storageClassName }}
        storageClassName: {{ quote . }}
        {{- end }}
{{- end }}

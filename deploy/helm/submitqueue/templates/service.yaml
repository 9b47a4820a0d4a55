apiVersion: v1
kind: Service
metadata:
  name: {{ include "sq.name" . | quote }}
  labels: {{- include "sq.labels" . | nindent 4 }}
  annotations: {{ toJson .Values.service.annotations }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "sq.selector" . | nindent 4 }}
    app.kubernetes.io/component: {{ ternary "gateway" "server" (eq .Values.mode "fleet") }}
  ports:
    - {name: api, port: {{ .Values.service.port }}, targetPort: api}

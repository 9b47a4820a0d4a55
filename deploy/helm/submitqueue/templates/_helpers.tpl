{{/* The start of every object's name. It leaves room for a suffix within 63 characters. */}}
{{- define "sq.name" -}}
{{ .Release.Name | trunc 45 | trimSuffix "-" }}
{{- end }}

{{- define "sq.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "sq.labels" -}}
{{ include "sq.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version }}
{{- end }}

{{/* The text of sq.yaml, given its keys. Helm has read a bare off as false, which is put right. */}}
{{- define "sq.config" -}}
{{- $text := mergeOverwrite (deepCopy .) (dict "listen" "0.0.0.0:7070" "data_dir" "/data") | toYaml -}}
{{ regexReplaceAll "(?m)^(gates|    sandbox): false$" $text "${1}: off" }}
{{- end }}

{{/*
A pod's template. It takes root, the chart's context; component, which is a service, "server"
for all of them, or "migrate"; and args, those of sq.
*/}}
{{- define "sq.pod" -}}
{{- $root := .root }}
{{- $values := $root.Values }}
{{- $component := .component }}
{{- $serves := ne $component "migrate" }}
{{- $pod := mergeOverwrite (deepCopy $values.pod) (get $values.services $component | default dict | deepCopy) }}
{{- $secrets := list }}
{{- range $values.secrets }}
  {{- if or (not .for) (has $component .for) (eq $component "server") }}
    {{- $secrets = append $secrets .name }}
  {{- end }}
{{- end -}}
metadata:
  labels:
    {{- include "sq.labels" $root | nindent 4 }}
    app.kubernetes.io/component: {{ $component }}
  {{- $annotations := deepCopy $pod.annotations }}
  {{- if and $serves $values.restartOnConfigChange }}
    {{- $_ := set $annotations "checksum/config" (include "sq.config" $values.config | sha256sum) }}
  {{- end }}
  annotations: {{ toJson $annotations }}
spec:
  restartPolicy: {{ ternary "Always" "Never" $serves }}
  # The queue never calls Kubernetes, and its builds run submitted code.
  automountServiceAccountToken: false
  # A service named sq would otherwise define variables that start with SQ_.
  enableServiceLinks: false
  serviceAccountName: {{ $pod.serviceAccountName | quote }}
  imagePullSecrets: {{ toJson $values.imagePullSecrets }}
  securityContext: {{ toJson $pod.securityContext }}
  nodeSelector: {{ toJson $pod.nodeSelector }}
  tolerations: {{ toJson $pod.tolerations }}
  affinity: {{ toJson $pod.affinity }}
  {{- if hasKey $values.services $component }}
  topologySpreadConstraints:
    - maxSkew: 1
      topologyKey: kubernetes.io/hostname
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels:
          {{- include "sq.selector" $root | nindent 10 }}
          app.kubernetes.io/component: {{ $component }}
  {{- end }}
  containers:
    - name: sq
      image: {{ $pod.image | default $values.image | quote }}
      imagePullPolicy: {{ $values.imagePullPolicy }}
      args: {{ toJson .args }}
      env: {{ prepend $pod.env (dict "name" "SQ_CONFIG" "value" "/config/sq.yaml") | toJson }}
      resources: {{ toJson $pod.resources }}
      securityContext: {{ toJson $pod.containerSecurityContext }}
      {{- if $serves }}
      {{- $scheme := ternary "HTTP" "HTTPS" (empty $values.config.tls) }}
      ports:
        - {name: api, containerPort: 7070}
      # A server answers /healthz while it waits for its database, so an outage restarts no pod.
      startupProbe:
        httpGet: {path: /healthz, port: api, scheme: {{ $scheme }}}
        periodSeconds: 2
        failureThreshold: 60
      # Builds can keep a pod's processors busy, so this one is patient.
      livenessProbe:
        httpGet: {path: /healthz, port: api, scheme: {{ $scheme }}}
        timeoutSeconds: 10
        failureThreshold: 6
      readinessProbe:
        httpGet: {path: /readyz, port: api, scheme: {{ $scheme }}}
        periodSeconds: 5
        timeoutSeconds: 5
      {{- end }}
      {{- if eq $component "gateway" }}
      # The Service goes on sending calls to a pod for a moment after the pod has been told to stop.
      lifecycle:
        preStop:
          exec: {command: [sleep, "4"]}
      {{- end }}
      # A build's sandbox hides these places, which it would not do for all of /etc.
      volumeMounts:
        - {name: config, mountPath: /config, readOnly: true}
        - {name: data, mountPath: /data}
        - {name: tmp, mountPath: /tmp}
        {{- range $i, $name := $secrets }}
        - {name: secret-{{ $i }}, mountPath: /secrets/{{ $name }}, readOnly: true}
        {{- end }}
        {{- range $pod.volumeMounts }}
        - {{ toJson . }}
        {{- end }}
  volumes:
    - name: config
      configMap: {name: {{ include "sq.name" $root }}-{{ ternary "config" "migrate" $serves }}}
    {{- if ne $component "server" }}
    - {name: data, emptyDir: {}}
    {{- end }}
    - {name: tmp, emptyDir: {}}
    {{- range $i, $name := $secrets }}
    - name: secret-{{ $i }}
      secret: {secretName: {{ quote $name }}, defaultMode: 0440}
    {{- end }}
    {{- range $pod.volumes }}
    - {{ toJson . }}
    {{- end }}
{{- end }}

# docs/kubernetes.md has a worked example.

# fleet runs a deployment for each service, on MySQL. single runs one pod with a volume.
mode: fleet

# The project publishes no image. Build one from its Dockerfile, and push it to your registry.
image: ""
imagePullPolicy: IfNotPresent
imagePullSecrets: []

# The content of sq.yaml, without listen and data_dir.
config: {}
# With false, an edit of config replaces no pod, and takes effect at the next sq reload.
restartOnConfigChange: true

# Secrets that already exist. Each key of one is the file /secrets/NAME/KEY, which the config
# reads as ${file:/secrets/NAME/KEY}. "for" lists the services that get it, and "migrate".
# Without "for", all of them do.
#   - {name: sq-database}
#   - {name: sq-chat, for: [orchestrator, stovepipe]}
secrets: []

# The settings of every pod. Each block under services may override them.
pod:
  env: []
  volumes: []
  volumeMounts: []
  resources:
    requests: {cpu: 100m, memory: 128Mi}
  annotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  serviceAccountName: ""
  securityContext:
    runAsNonRoot: true
    runAsUser: 10001
    runAsGroup: 10001
    fsGroup: 10001
    fsGroupChangePolicy: OnRootMismatch
    seccompProfile: {type: RuntimeDefault}
  containerSecurityContext:
    allowPrivilegeEscalation: false
    readOnlyRootFilesystem: true
    capabilities: {drop: [ALL]}

# In a fleet. A block also takes image, and any key of pod. Local builds run in the pods of
# the orchestrator and of stovepipe, so give those your toolchain and enough resources.
services:
  gateway: {replicas: 2}
  orchestrator: {replicas: 2}
  runway: {replicas: 2}
  stovepipe: {replicas: 1} # deployed only if a queue has stovepipe

# In a fleet, a job that migrates the schema before each install and upgrade.
migration:
  enabled: true
  # Keys that replace those of config for the job, such as a database whose user may change tables.
  config: {}

# The one address of the console, the API and the webhooks.
service:
  type: ClusterIP
  port: 7070
  annotations: {}

# The volume of the single pod. It outlives the release.
persistence:
  size: 20Gi
  storageClassName: ""

monitoring:
  # A PodMonitor and a PrometheusRule for the Prometheus operator, and a dashboard for Grafana's sidecar.
  enabled: false
  labels: {}
  # The secret and the key that hold a token with the read role.
  token: {name: "", key: ""}
  # How Prometheus checks the certificate, if the config has tls.
  tlsConfig: {}

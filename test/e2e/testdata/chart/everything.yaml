image: registry.example.com/sq:1
imagePullSecrets: [{name: registry}]
restartOnConfigChange: false
secrets:
  - {name: sq.database}
  - {name: owner, for: [migrate]}
  - {name: "1234"}
pod:
  annotations: {team: platform}
  nodeSelector: {pool: small}
  tolerations: [{key: dedicated, operator: Exists}]
  env: [{name: HTTPS_PROXY, value: "http://proxy.example.com:3128"}]
  serviceAccountName: queue
services:
  orchestrator:
    replicas: 3
    image: registry.example.com/sq-with-go:1
    nodeSelector: {pool: large}
    resources: {limits: {memory: 16Gi}}
migration:
  config: {database: "mysql://owner:${file:/secrets/owner/password}@db:3306/sq"}
service: {type: LoadBalancer, port: 443, annotations: {internal: "true"}}
monitoring:
  enabled: true
  labels: {release: prometheus}
  token: {name: tokens, key: prometheus}
  tlsConfig: {serverName: sq.example.com}
config:
  database: mysql://sq:${file:/secrets/sq.database/password}@db:3306/sq
  tls: {cert: /secrets/1234/tls.crt, key: /secrets/1234/tls.key}
  tokens:
    - {name: prometheus, role: read, token: "${file:/secrets/1234/prometheus}"}
  queues:
    - name: main
      repo: https://git.example.com/acme/app.git
      build:
        command: |
          echo "{{ not a template }}"
          make test

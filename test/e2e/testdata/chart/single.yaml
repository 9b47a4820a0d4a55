mode: single
image: submitqueue:e2e
secrets:
  - {name: tokens, for: [gateway]}
persistence: {size: 5Gi, storageClassName: fast}
pod:
  volumes: [{name: remote, persistentVolumeClaim: {claimName: remote}}]
  volumeMounts: [{name: remote, mountPath: /remote}]
config:
  tokens:
    - {name: admin, role: admin, token: "${file:/secrets/tokens/admin}"}
  queues:
    - {name: main, repo: /remote, build: {command: "! cat /secrets/*/*"}}

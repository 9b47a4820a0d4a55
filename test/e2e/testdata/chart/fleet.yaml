image: submitqueue:e2e
secrets:
  - {name: database}
  - {name: tokens, for: [gateway]}
  - {name: builds, for: [orchestrator]}
services:
  gateway: {replicas: 1}
  orchestrator: {replicas: 1}
  runway: {replicas: 1}
pod:
  volumes: [{name: remote, persistentVolumeClaim: {claimName: remote}}]
  volumeMounts: [{name: remote, mountPath: /remote}]
config:
  database: mysql://sq:${file:/secrets/database/password}@mysql:3306/sq
  tokens:
    - {name: admin, role: admin, token: "${file:/secrets/tokens/admin}"}
  queues:
    - name: main
      repo: /remote
      build:
        # The build gets the secret that it is given, and can read neither the files nor the config.
        command: test "$NPM_TOKEN" = for-builds && ! cat /secrets/*/* && ! cat /config/sq.yaml
        env: {NPM_TOKEN: "${file:/secrets/builds/npm}"}
      stovepipe: {command: "true"}

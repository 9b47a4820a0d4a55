version: "2"
run:
  allow-parallel-runners: true
linters:
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - forbidigo
    - gocritic
    - intrange
    - misspell
    - nilerr
    - nolintlint
    - revive
    - rowserrcheck
    - testifylint
    - unconvert
    - unparam
    - usetesting
  settings:
    misspell:
      ignore-rules: [cancelled, cancelling, noteable]  # the last is GitLab's word
    nolintlint:
      require-explanation: true
      require-specific: true
    testifylint:
      disable: [require-error]
    # Imports point one way: cmd, services, submitqueue, platform.
    depguard:
      rules:
        platform:
          files: ["${base-path}/platform/**"]
          list-mode: lax
          allow: [github.com/submitqueue/submitqueue/platform/]
          deny:
            - {pkg: github.com/submitqueue/submitqueue/, desc: the platform imports nothing else of this module}
        library:
          files: ["${base-path}/platform/**", "${base-path}/submitqueue/**"]
          deny:
            - {pkg: github.com/submitqueue/submitqueue/services, desc: the library does not import its hosts}
            - {pkg: github.com/submitqueue/submitqueue/cmd, desc: the library does not import the command}
            - {pkg: go.uber.org/fx, desc: fx belongs to the hosts}
            - {pkg: os/signal, desc: signals belong to the hosts}
        root-internal:
          files: ["${base-path}/submitqueue/**", "${base-path}/services/**", "!$test"]
          deny:
            - {pkg: github.com/submitqueue/submitqueue/internal/, desc: "the root's internal/ is for the command and for tests"}
        below-the-builder:
          files: ["${base-path}/submitqueue/*/**"]
          deny:
            - {pkg: github.com/submitqueue/submitqueue/submitqueue$, desc: nothing below the builder imports it}
        hosts:
          files: ["${base-path}/services/**"]
          deny:
            - {pkg: github.com/submitqueue/submitqueue/cmd, desc: the hosts do not import the command}
        planner:
          files: ["${base-path}/submitqueue/planner/**", "!$test"]
          deny:
            - {pkg: os, desc: the planner is pure}
            - {pkg: net, desc: the planner is pure}
            - {pkg: sync, desc: the planner is pure}
    forbidigo:
      analyze-types: true
      forbid:
        - {pattern: '^os\.(Getenv|LookupEnv|Environ|ExpandEnv)$', msg: the library reads no environment variable}
        - {pattern: '^(os\.Exit|log\.Fatal.*)$', msg: the library never exits}
        - {pattern: '^net\.Listen(Config|IP|Multicast.*|Packet|TCP|UDP|Unix.*)?$', msg: listening belongs to the hosts}
  exclusions:
    presets: [std-error-handling]
    rules:
      - {linters: [forbidigo], path-except: '^(platform|submitqueue)/'}
      - {linters: [forbidigo], path: '(_test\.go|/[a-z]+test/.*)$'}
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/submitqueue/submitqueue]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0

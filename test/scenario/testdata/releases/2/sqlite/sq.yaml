listen: 127.0.0.1:0
advertise: none
database: ${DATABASE}
gates: db
queues:
  - name: main
    repo: https://git.invalid/team/app.git
    branch: main
    strategy: rebase
    order: any
    max_batch: 8
    poll: 1h
    recheck: 1h
    keep: 876000h
    analyzer:
      paths:
        lib: {files: ["lib/**"]}
        app: {files: ["app/**"], deps: [lib]}
    scorer: learned
    build:
      command: |
        echo "$GREETING"
        if test -e withdrawn && mkdir "$HOME/flaked" 2>/dev/null; then outcome='<failure message="it flaked"/>'; fi
        echo "<testsuite><testcase name='shaky'>$outcome</testcase></testsuite>" >report.xml
        test -z "$outcome" && ! git grep BROKEN
      reports: [report.xml]
      parallel: 2
      timeout: 10m
      retries: 1
      env: {GREETING: building}
    stovepipe:
      command: echo checking; ! git grep SLOW
      retries: 0
      promote: verified
      depth: 16

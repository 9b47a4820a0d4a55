# The services read a config that the test has put in the shared directory.
x-own: &own
  environment:
    SQ_CONFIG: /shared/sq.yaml
services: {gateway: *own, orchestrator: *own, runway: *own, stovepipe: *own}

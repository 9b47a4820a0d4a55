# Run with: make check-alerts
rule_files: [alerts.yml]
tests:
  - name: a fleet that is well
    interval: 1m
    input_series:
      - &gateway {series: 'sq_service_info{job="sq", instance="gateway", service="gateway"}', values: 1x300}
      - &orchestrator {series: 'sq_service_info{job="sq", instance="orchestrator", service="orchestrator"}', values: 1x300}
      - &runway {series: 'sq_service_info{job="sq", instance="runway", service="runway"}', values: 1x300}
      - &active {series: 'sq_requests_active{queue="main"}', values: 0x300}
      - &checks {series: 'sq_health_check{check="leases", verdict="bad"}', values: 0x300}
      - &stages {series: 'sq_stage_messages{state="due"}', values: 0x300}
    promql_expr_test:
      - expr: &firing count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 5h
        exp_samples: []

  - name: no data at all
    interval: 1m
    input_series: []
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="SubmitQueueNotScraped"}', value: 3}

  - name: a restart
    interval: 1m
    input_series:
      - *gateway
      - *orchestrator
      - *active
      - *checks
      - *stages
      - {series: 'sq_service_info{job="sq", instance="runway", service="runway"}', values: 1x10 stale _ _ 1x300}
    promql_expr_test:
      - expr: *firing
        eval_time: 14m
        exp_samples: []

  - name: one of two replicas cannot be scraped
    interval: 1m
    input_series:
      - *gateway
      - *orchestrator
      - *runway
      - *active
      - *checks
      - *stages
      - {series: 'sq_service_info{job="sq", instance="b", service="runway"}', values: 1x5 stale}
      - {series: 'up{job="sq", instance="b"}', values: 1x5 0x300}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="SubmitQueueNotScraped"}', value: 1}

  - name: stovepipe is configured and never ran
    interval: 1m
    input_series:
      - *gateway
      - *orchestrator
      - *runway
      - *active
      - *checks
      - *stages
      - {series: 'sq_stovepipe_health{queue="main", health="red"}', values: 0x300}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="SubmitQueueNotScraped"}', value: 1}

  - name: a dead service that health names
    interval: 1m
    input_series:
      - *gateway
      - *orchestrator
      - *active
      - *checks
      - *stages
      - {series: 'sq_health_check{check="services", verdict="bad"}', values: 1x300}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="SubmitQueueUnhealthy"}', value: 1}

  - name: a source cannot be read
    interval: 1m
    input_series:
      - *gateway
      - *orchestrator
      - *runway
      - *active
      - *checks
      - *stages
      - {series: 'sq_source_readable{source="stovepipe"}', values: 0x300}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="SubmitQueueFiguresMissing"}', value: 1}

  - name: the health checks are dropped
    interval: 1m
    input_series:
      - *gateway
      - *orchestrator
      - *runway
      - *active
      - *stages
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="SubmitQueueFiguresMissing"}', value: 1}

  - name: the database is away
    interval: 1m
    input_series:
      - *gateway
      - *orchestrator
      - *runway
      - *checks
      - {series: 'sq_source_readable{source="queues"}', values: 0x300}
      - {series: 'sq_health_check{check="database", verdict="bad"}', values: 1x300}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="SubmitQueueUnhealthy"}', value: 1}

  - name: a long pause
    interval: 1m
    input_series:
      - *gateway
      - *orchestrator
      - *runway
      - *active
      - *checks
      - *stages
      - {series: 'sq_queue_paused{queue="main"}', values: 1x300}
      - {series: 'sq_requests_oldest_seconds{queue="main"}', values: 0+60x300}
    promql_expr_test:
      - expr: *firing
        eval_time: 5h
        exp_samples:
          - {labels: '{alertname="SubmitQueueLeftPaused"}', value: 1}

  - name: a long freeze, and the hour after it
    interval: 1m
    input_series:
      - *gateway
      - *orchestrator
      - *runway
      - *active
      - *checks
      - *stages
      - {series: 'sq_queue_frozen{queue="main"}', values: 1x240 0x60}
      - {series: 'sq_requests_oldest_seconds{queue="main"}', values: 0+60x300}
    promql_expr_test:
      - expr: *firing
        eval_time: 5h
        exp_samples: []

  - name: each of the other faults
    interval: 1m
    input_series:
      - *gateway
      - *orchestrator
      - *runway
      - *active
      - *checks
      - *stages
      - {series: 'sq_service_info{job="sq", instance="stovepipe", service="stovepipe"}', values: 1x300}
      - {series: 'sq_health_check{check="gates", verdict="watch"}', values: 1x300}
      - {series: 'sq_consumer_panics_total{group="runway-merge"}', values: 0x295 1x5}
      - {series: 'sq_consumer_gate_errors_total{group="runway-merge"}', values: 0x295 1x5}
      - {series: 'sq_requests_ended_total{queue="main", status="error"}', values: 0x295 1x5}
      - {series: 'sq_requests_oldest_seconds{queue="main"}', values: 0+60x300}
      - {series: 'sq_trunk_health{queue="other", health="red"}', values: 1x300}
      - {series: 'sq_stovepipe_health{queue="main", health="red"}', values: 1x300}
      - {series: 'sq_stovepipe_troubled{queue="main"}', values: 1x300}
    promql_expr_test:
      - expr: *firing
        eval_time: 5h
        exp_samples:
          - {labels: '{alertname="SubmitQueueNeedsWatching"}', value: 1}
          - {labels: '{alertname="SubmitQueuePanicked"}', value: 1}
          - {labels: '{alertname="SubmitQueueGateUnreadable"}', value: 1}
          - {labels: '{alertname="SubmitQueueRequestErrored"}', value: 1}
          - {labels: '{alertname="SubmitQueueRequestStuck"}', value: 1}
          - {labels: '{alertname="SubmitQueueTrunkRed"}', value: 1}
          - {labels: '{alertname="SubmitQueueStovepipeRed"}', value: 1}
          - {labels: '{alertname="SubmitQueueStovepipeTroubled"}', value: 1}

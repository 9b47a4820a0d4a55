# Prometheus alert rules for one SubmitQueue deployment. docs/metrics.md explains them.
groups:
  # A rule with no data is silent, so these two speak up for all the others. Each
  # gives way to the health check that names the cause.
  - name: submitqueue-sight
    rules:
      - alert: SubmitQueueNotScraped
        expr: |
          (
            (max by (job, instance, service) (max_over_time(sq_service_info[1d])) and on (job, instance) up == 0)
            or on (service) absent(sq_service_info{service="gateway"})
            or on (service) absent(sq_service_info{service="orchestrator"})
            or on (service) absent(sq_service_info{service="runway"})
            or on (service) (absent(sq_service_info{service="stovepipe"}) and on () sq_stovepipe_health)
          )
          unless on () sq_health_check{check=~"nodes|services", verdict="bad"} == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No metrics from the {{ $labels.service }}{{ with $labels.instance }} at {{ . }}{{ end }}"
          description: It is down, or Prometheus does not scrape it. Alerts that need its series cannot fire.

      - alert: SubmitQueueFiguresMissing
        expr: |
          (
            max by (source) (sq_source_readable) == 0
            or absent(sq_requests_active)
            or absent(sq_health_check)
            or absent(sq_stage_messages)
          )
          and on () sq_service_info{service="gateway"}
          unless on () sq_health_check{check="database", verdict="bad"} == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The gateway does not report all of the fleet's figures
          description: Its log says why. Alerts on health, trunk and waiting requests may be unable to fire.

  - name: submitqueue-fleet
    rules:
      - alert: SubmitQueueUnhealthy
        expr: max by (check) (sq_health_check{verdict="bad"}) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The health check {{ $labels.check }} is bad"
          description: sq health gives the reason.

      - alert: SubmitQueueNeedsWatching
        expr: max by (check) (sq_health_check{verdict="watch"}) == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The health check {{ $labels.check }} has needed watching for an hour"
          description: sq health gives the reason.

      - alert: SubmitQueuePanicked
        expr: sum by (group) (increase(sq_consumer_panics_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.group }} panicked"
          description: The service's log has the stack.

      - alert: SubmitQueueGateUnreadable
        expr: count(increase(sq_consumer_gate_errors_total[15m]) > 0)
        labels: {severity: warning}
        annotations:
          summary: A gate could not be read, and counted as open
          description: A stage that you have closed may be running. The service's log says why.

  - name: submitqueue-queues
    rules:
      - alert: SubmitQueueTrunkRed
        expr: max by (queue) (sq_trunk_health{health="red"}) == 1
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "The trunk of {{ $labels.queue }} fails its own build"
          description: Only a change that fixes it can land. sq builds lists the failed builds.

      - alert: SubmitQueueRequestStuck
        expr: |
          max by (queue) (sq_requests_oldest_seconds) > 4 * 3600
          unless on (queue) (sq_queue_paused == 1 or max_over_time(sq_queue_frozen[4h]) == 1 or sq_trunk_health{health="red"} == 1)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A request in {{ $labels.queue }} has waited for over four hours"
          description: It is the first in sq list, and sq explain says what it waits for.

      - alert: SubmitQueueLeftPaused
        expr: max by (queue) (sq_queue_paused) == 1
        for: 4h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.queue }} has been paused for four hours"
          description: sq queues says who paused it, and why.

      - alert: SubmitQueueRequestErrored
        expr: sum by (queue) (increase(sq_requests_ended_total{status="error"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "A request in {{ $labels.queue }} ended in error, through no fault of its own"
          description: sq list --all gives the reason. Mend the cause, then use sq retry.

      - alert: SubmitQueueStovepipeRed
        expr: max by (queue) (sq_stovepipe_health{health="red"}) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The trunk of {{ $labels.queue }} fails stovepipe's build"
          description: sq trunk names the culprit.

      - alert: SubmitQueueStovepipeTroubled
        expr: max by (queue) (sq_stovepipe_troubled) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Stovepipe cannot read, build or promote the trunk of {{ $labels.queue }}"
          description: sq trunk gives the error.

# Prometheus rules for a scrape job named toolgate.
groups:
  - name: toolgate
    rules:
      - alert: ToolgateDown
        expr: up{job="toolgate"} == 0 or absent(up{job="toolgate"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A server cannot be scraped. It is down, has lost its database, or the scrape's token has ended.
      - alert: ToolgateRestarting
        expr: changes(process_start_time_seconds{job="toolgate"}[30m]) > 2
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps restarting."
      # Only upstreams' tools: a shell command that fails is ordinary work.
      - alert: ToolgateUpstreamFailing
        expr: |
          sum by (tool) (rate(toolgate_calls_total{tool=~".+__.+", outcome="error"}[10m]))
            / sum by (tool) (rate(toolgate_calls_total{tool=~".+__.+"}[10m])) > 0.5
          and sum by (tool) (increase(toolgate_calls_total{tool=~".+__.+"}[10m])) > 10
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Most calls of {{ $labels.tool }} fail.
      - alert: ToolgateManyDenials
        expr: sum(increase(toolgate_calls_total{decision="deny"}[10m])) > 100
        labels: {severity: warning}
        annotations:
          summary: Rules denied over 100 calls in ten minutes. toolgate audit --decision deny shows whose.
      - alert: ToolgateSlowReads
        expr: histogram_quantile(0.9, sum by (le) (rate(toolgate_call_duration_seconds_bucket{tool="Read"}[10m]))) > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Reading a file takes over a second. Look at the volume and the database.
      - alert: ToolgateOutOfFiles
        expr: process_open_fds{job="toolgate"} / process_max_fds{job="toolgate"} > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has used 80% of its file descriptors."

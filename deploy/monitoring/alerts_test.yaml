# promtool test rules alerts_test.yaml
rule_files: [alerts.yaml]
tests:
  - name: everything goes wrong
    interval: 1m
    input_series:
      - {series: 'up{job="toolgate", instance="a"}', values: 0x30}
      - {series: 'process_start_time_seconds{job="toolgate", instance="a"}', values: 1+1x30}
      - {series: 'process_open_fds{job="toolgate", instance="a"}', values: 900x30}
      - {series: 'process_max_fds{job="toolgate", instance="a"}', values: 1000x30}
      - {series: 'toolgate_calls_total{tool="up__search", decision="allow", outcome="error"}', values: 0+5x30}
      - {series: 'toolgate_calls_total{tool="Bash", decision="deny", outcome="refused"}', values: 0+20x30}
      - {series: 'toolgate_call_duration_seconds_bucket{tool="Read", le="1.024"}', values: 0x30}
      - {series: 'toolgate_call_duration_seconds_bucket{tool="Read", le="4.096"}', values: 0+5x30}
      - {series: 'toolgate_call_duration_seconds_bucket{tool="Read", le="+Inf"}', values: 0+5x30}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: [{labels: "{}", value: 6}]}
  - name: failing commands and a rare upstream error are no alarm
    interval: 1m
    input_series:
      - {series: 'up{job="toolgate", instance="a"}', values: 1x30}
      - {series: 'toolgate_calls_total{tool="Bash", decision="allow", outcome="error"}', values: 0+50x30}
      - {series: 'toolgate_calls_total{tool="up__search", decision="allow", outcome="error"}', values: 0x25 1x5}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 30m, exp_samples: []}

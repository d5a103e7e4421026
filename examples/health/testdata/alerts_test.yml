rule_files:
  - ../alerts.yml

tests:
  - interval: 1m
    input_series:
      # A login that ends: renewal fails from minute 40 and the token expires at 60.
      - series: credfresh_renewal_failing{credential="ended"}
        values: 0x39 1x30
      - series: credfresh_outages_total{credential="ended"}
        values: 0x59 1x10
      # An issuer that is down for two samples.
      - series: credfresh_renewal_failing{credential="blip"}
        values: 0x39 1 1 0x30
      - series: credfresh_outages_total{credential="blip"}
        values: 0x70
    alert_rule_test:
      - {eval_time: 41m, alertname: CredentialNotRenewing}
      - eval_time: 42m
        alertname: CredentialNotRenewing
        exp_alerts:
          - exp_labels: {credential: ended, severity: page}
            exp_annotations:
              summary: ended cannot be renewed; the process's log says what to do
      - {eval_time: 59m, alertname: CredentialUnavailable}
      - eval_time: 60m
        alertname: CredentialUnavailable
        exp_alerts:
          - exp_labels: {credential: ended, severity: page}
            exp_annotations:
              summary: requests have failed for want of ended

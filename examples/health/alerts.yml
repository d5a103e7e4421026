groups:
  - name: credfresh
    rules:
      # Renewal begins up to 20 minutes before expiry, so this fires while the
      # token still works. The wait lets a short outage of the issuer pass.
      - alert: CredentialNotRenewing
        expr: credfresh_renewal_failing == 1
        for: 2m
        labels:
          severity: page
        annotations:
          summary: "{{ $labels.credential }} cannot be renewed; the process's log says what to do"

      # This also catches a revoked token that the source keeps returning,
      # where no fetch fails.
      - alert: CredentialUnavailable
        expr: increase(credfresh_outages_total[10m]) > 0
        labels:
          severity: page
        annotations:
          summary: "requests have failed for want of {{ $labels.credential }}"

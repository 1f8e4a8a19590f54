global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - rules.yml

scrape_configs:
  # The rules select these jobs by name.
  - job_name: hullwatch
    static_configs:
      - targets: ["worker:6066"]
  - job_name: hullwatch-notify
    # It is optional, and its name resolves only while it runs.
    dns_sd_configs:
      - { names: [notify], type: A, port: 6067 }

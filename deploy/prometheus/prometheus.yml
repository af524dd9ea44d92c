# Scrape each node, never the load balancer: a node reports only on itself.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: fahao
    authorization:
      credentials_file: /etc/prometheus/fahao-monitor-token
    static_configs:
      - targets: ["fahao-1:7070", "fahao-2:7070", "fahao-3:7070"]

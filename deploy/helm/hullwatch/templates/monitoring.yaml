{{- if .Values.monitoring.enabled }}
{{- /* A job of its own keeps two releases out of each other's alerts. */}}
{{- $job := printf "%s/%s" .Release.Namespace (include "hullwatch.name" .) }}
{{- $labels := merge (include "hullwatch.labels" . | fromYaml) .Values.monitoring.labels }}
{{- range $role := compact (list "worker" (ternary "notify" "" .Values.notify.enabled)) }}
{{- $part := list $ $role }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "hullwatch.role.name" $part }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "hullwatch.role.selector" $part | nindent 6 }}
  podMetricsEndpoints:
    - port: http
      interval: 15s
      relabelings:
        - action: replace
          targetLabel: job
          replacement: {{ print $job (include "hullwatch.role.suffix" $part) | quote }}
---
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "hullwatch.name" . }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  {{- .Files.Get "files/rules.yml" | replace `job="hullwatch` (print `job="` $job) | nindent 2 }}
{{- end }}

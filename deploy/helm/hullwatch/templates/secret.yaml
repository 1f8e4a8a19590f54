{{- if or .Values.secrets.kafkaPassword .Values.secrets.redisPassword .Values.secrets.serveToken .Values.secrets.serveWriteToken }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "hullwatch.name" . }}
  labels: {{- include "hullwatch.labels" . | nindent 4 }}
data:
  {{- with .Values.secrets.kafkaPassword }}
  HULLWATCH_KAFKA_PASSWORD: {{ b64enc . | quote }}
  {{- end }}
  {{- with .Values.secrets.redisPassword }}
  HULLWATCH_REDIS_PASSWORD: {{ b64enc . | quote }}
  {{- end }}
  {{- with .Values.secrets.serveToken }}
  HULLWATCH_SERVE_TOKEN: {{ b64enc . | quote }}
  {{- end }}
  {{- with .Values.secrets.serveWriteToken }}
  HULLWATCH_SERVE_WRITE_TOKEN: {{ b64enc . | quote }}
  {{- end }}
{{- end }}

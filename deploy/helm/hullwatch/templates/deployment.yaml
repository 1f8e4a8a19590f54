{{- $ownSecret := or .Values.secrets.kafkaPassword .Values.secrets.redisPassword .Values.secrets.serveToken .Values.secrets.serveWriteToken -}}
{{- if and .Values.notify.enabled (not .Values.secrets.existing) }}
{{- fail "notify needs a receiver: set HULLWATCH_NOTIFY_URL in secrets.existing" }}
{{- end }}
{{- $args := dict "worker" (list "worker") "page" (list "serve" "--listen" "0.0.0.0:8066") "notify" (list "notify" "--http" "0.0.0.0:6067") }}
{{- $ports := dict "worker" 6066 "page" 8066 "notify" 6067 }}
{{- range $role := compact (list "worker" (ternary "page" "" .Values.page.enabled) (ternary "notify" "" .Values.notify.enabled)) }}
{{- with $ }}
{{- $part := list . $role }}
{{- $own := ternary .Values (get .Values $role) (eq $role "worker") }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "hullwatch.role.name" $part }}
  labels: {{- include "hullwatch.role.labels" $part | nindent 4 }}
spec:
  replicas: {{ $own.replicas }}
  selector:
    matchLabels: {{- include "hullwatch.role.selector" $part | nindent 6 }}
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  template:
    metadata:
      labels: {{- include "hullwatch.role.labels" $part | nindent 8 }}
      annotations:
        # Pods read their settings once, so a change must replace them.
        checksum/settings: {{ include "hullwatch.settings" . | sha256sum | quote }}
        {{- if $ownSecret }}
        # Not a checksum: whoever can see the pod could try passwords against one.
        hullwatch/revision: {{ .Release.Revision | quote }}
        {{- end }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # a Service named hullwatch-redis would set HULLWATCH_REDIS_PORT
      terminationGracePeriodSeconds: 30
      securityContext: {{ toJson .Values.podSecurityContext }}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      affinity: {{ toJson .Values.affinity }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "hullwatch.role.selector" $part | nindent 14 }}
      initContainers:
        # Numba reads its cache only where it can write, and a volume hides what the image has.
        - name: kernels
          image: {{ include "hullwatch.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [cp, -R, /var/cache/hullwatch/., /kernels]
          securityContext: {{ toJson .Values.securityContext }}
          resources: {{ toJson $own.resources }}
          volumeMounts:
            - { name: kernels, mountPath: /kernels }
      containers:
        - name: {{ $role }}
          image: {{ include "hullwatch.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: {{ get $args $role | toJson }}
          env:
            - { name: HULLWATCH_CONFIG, value: /etc/hullwatch/settings/hullwatch.toml }
            - { name: HULLWATCH_HTTP, value: "0.0.0.0:6066" }
          {{- if or $ownSecret .Values.secrets.existing }}
          envFrom:
            {{- with .Values.secrets.existing }}
            - secretRef: { name: {{ quote . }} }
            {{- end }}
            {{- if $ownSecret }}
            - secretRef: { name: {{ include "hullwatch.name" . | quote }} }
            {{- end }}
          {{- end }}
          ports:
            - { name: http, containerPort: {{ get $ports $role }} }
          # /healthz passes while Kafka is away, so an outage causes no crash loop.
          startupProbe:
            httpGet: { path: /healthz, port: http }
            {{- toYaml .Values.startupProbe | nindent 12 }}
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            {{- toYaml .Values.livenessProbe | nindent 12 }}
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            {{- toYaml .Values.readinessProbe | nindent 12 }}
          securityContext: {{ toJson .Values.securityContext }}
          resources: {{ toJson $own.resources }}
          volumeMounts:
            - { name: settings, mountPath: /etc/hullwatch/settings, readOnly: true }
            - { name: kernels, mountPath: /var/cache/hullwatch }
            - { name: tmp, mountPath: /tmp }
            {{- if compact (values .Values.tls) }}
            - { name: tls, mountPath: /etc/hullwatch/tls, readOnly: true }
            {{- end }}
      volumes:
        - { name: settings, configMap: { name: {{ include "hullwatch.name" . | quote }} } }
        - { name: kernels, emptyDir: {} }
        - { name: tmp, emptyDir: {} }
        {{- if compact (values .Values.tls) }}
        - name: tls
          projected:
            defaultMode: 288 # 0440
            sources:
              {{- range $server := list "kafka" "redis" }}
              {{- with get $.Values.tls (print $server "Ca") }}
              - secret:
                  name: {{ quote . }}
                  items: [{ key: ca.crt, path: {{ $server }}-ca.crt }]
              {{- end }}
              {{- with get $.Values.tls (print $server "Client") }}
              - secret:
                  name: {{ quote . }}
                  items:
                    - { key: tls.crt, path: {{ $server }}-client.crt }
                    - { key: tls.key, path: {{ $server }}-client.key }
              {{- end }}
              {{- end }}
        {{- end }}
{{- end }}
{{- end }}

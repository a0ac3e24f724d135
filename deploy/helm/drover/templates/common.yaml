apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "drover.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "drover.labels" . | nindent 4 }}
  annotations: {{ toJson .Values.serviceAccount.annotations }}
{{- range list "dispatcher" "worker" }}
{{- $role := list $ . }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "drover.metadata" $role | nindent 2 }}
data:
  drover.toml: | {{- include "drover.config" $role | trim | nindent 4 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "drover.metadata" $role | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "drover.selector" $role | nindent 6 }}
{{- if $.Values.podMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{- include "drover.metadata" $role | nindent 2 }}
    {{- with $.Values.podMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels: {{- include "drover.selector" $role | nindent 6 }}
  podMetricsEndpoints:
    - { port: http, path: /metrics, interval: 15s }
{{- end }}
{{- end }}

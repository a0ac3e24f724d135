{{- with .Values.autoscaling }}
{{- if .enabled }}
{{- $name := include "drover.name" $ }}
{{- $ours := printf `{namespace="%s", pod=~"%s-dispatcher-.*"}` $.Release.Namespace $name }}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {{- include "drover.metadata" (list $ "worker") | nindent 2 }}
spec:
  scaleTargetRef: { name: {{ $name }}-worker }
  minReplicaCount: {{ .minReplicas }}
  maxReplicaCount: {{ .maxReplicas }}
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        # A worker that goes moves its sessions, so they go one at a time.
        scaleDown:
          stabilizationWindowSeconds: 300
          policies:
            - { type: Pods, value: 1, periodSeconds: 120 }
  triggers:
    # The slots that are wanted, against those that one worker should fill. Each dispatcher reports the whole fleet.
    - type: prometheus
      metricType: AverageValue
      metadata:
        serverAddress: {{ required "autoscaling.prometheusUrl is required" .prometheusUrl | quote }}
        query: >-
          max(drover_slots{{ $ours }})
          - max(drover_slots_free{{ $ours }})
          + max(drover_jobs_queued{{ $ours }}) / {{ .jobsPerSlot }}
        threshold: {{ divf (mul $.Values.worker.config.capacity .targetUse) 100 | quote }}
        # With no figures, keep the workers that there are.
        ignoreNullValues: "false"
{{- end }}
{{- end }}

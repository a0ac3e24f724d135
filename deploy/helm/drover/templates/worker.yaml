{{- $role := list . "worker" -}}
{{- $worker := .Values.worker -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "drover.metadata" $role | nindent 2 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ $worker.replicas }}
  {{- end }}
  {{- include "drover.rollout" $role | nindent 2 }}
  template:
    metadata: {{- include "drover.podMetadata" $role | nindent 6 }}
    spec:
      # SIGTERM drains it, which takes at most the drain timeout, and 30 s for the last commits.
      terminationGracePeriodSeconds: {{ add (get $worker.config "drain-timeout") 40 }}
      {{- if not $worker.privileged }}
      # Only a pod with a user namespace may have its /proc unmasked.
      hostUsers: false
      {{- end }}
      {{- include "drover.pod" $role | nindent 6 }}
        - name: scratch
          {{- /* A claim or a host's folder takes the place of the default. */}}
          {{- omit $worker.scratch "emptyDir" | default $worker.scratch | toYaml | nindent 10 }}
      containers:
        - name: worker
          {{- include "drover.container" $role | nindent 10 }}
            - { name: scratch, mountPath: /var/lib/drover }
          securityContext:
            readOnlyRootFilesystem: true
            {{- if $worker.privileged }}
            privileged: true
            {{- else }}
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
            procMount: Unmasked
            appArmorProfile: { type: Unconfined }
            seccompProfile: {{ toJson $worker.seccompProfile }}
            {{- end }}

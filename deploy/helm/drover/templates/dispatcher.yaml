{{- $role := list . "dispatcher" -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "drover.metadata" $role | nindent 2 }}
spec:
  replicas: {{ .Values.dispatcher.replicas }}
  {{- include "drover.rollout" $role | nindent 2 }}
  template:
    metadata: {{- include "drover.podMetadata" $role | nindent 6 }}
    spec:
      # It finishes the commands that it has taken.
      terminationGracePeriodSeconds: 100
      {{- include "drover.pod" $role | nindent 6 }}
      containers:
        - name: dispatcher
          {{- include "drover.container" $role | nindent 10 }}
          # SIGTERM closes its port, so first the Service must have stopped sending to it.
          lifecycle:
            preStop:
              sleep: { seconds: 5 }
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
            seccompProfile: { type: RuntimeDefault }
---
apiVersion: v1
kind: Service
metadata: {{- include "drover.metadata" $role | nindent 2 }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "drover.selector" $role | nindent 4 }}
  ports:
    - { name: http, port: {{ .Values.service.port }}, targetPort: http }
{{- with .Values.ingress }}
{{- if .enabled }}
---
# An Ingress has no way to refuse a path. It sends /metrics here, where no pod answers.
apiVersion: v1
kind: Service
metadata: {{- include "drover.metadata" (list $ "nowhere") | nindent 2 }}
spec:
  ports:
    - { name: http, port: 80 }
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {{- include "drover.metadata" $role | nindent 2 }}
  annotations: {{ toJson .annotations }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- if .tlsSecretName }}
  tls:
    - { hosts: [{{ quote .host }}], secretName: {{ quote .tlsSecretName }} }
  {{- end }}
  rules:
    - host: {{ required "ingress.host is required" .host | quote }}
      http:
        paths:
          - path: /metrics
            pathType: Exact
            backend:
              service: { name: {{ include "drover.name" $ }}-nowhere, port: { name: http } }
          - path: /
            pathType: Prefix
            backend:
              service: { name: {{ include "drover.name" $ }}-dispatcher, port: { name: http } }
{{- end }}
{{- end }}

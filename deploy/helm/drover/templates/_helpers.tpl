{{- define "drover.name" -}}
{{ ternary .Release.Name (printf "%s-drover" .Release.Name) (contains "drover" .Release.Name) | trunc 50 | trimSuffix "-" }}
{{- end }}

{{- define "drover.labels" -}}
app.kubernetes.io/name: drover
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* The rest take a list of the root context and a role. */}}

{{- define "drover.selector" -}}
{{ include "drover.labels" (first .) }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "drover.metadata" -}}
name: {{ include "drover.name" (first .) }}-{{ last . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels: {{- include "drover.selector" . | nindent 2 }}
{{- end }}

{{- define "drover.config" -}}
{{- $root := first . }}
{{- $values := $root.Values }}
{{- $_ := required "config.store is required, as s3://bucket/prefix" $values.config.store }}
{{- $config := dict }}
{{- if eq (last .) "dispatcher" }}
{{- $url := printf "http://%s-dispatcher.%s.svc:%v" (include "drover.name" $root) $root.Release.Namespace $values.service.port }}
{{- if $values.ingress.enabled }}
{{- $url = printf "%s://%s" (empty $values.ingress.tlsSecretName | ternary "http" "https") $values.ingress.host }}
{{- end }}
{{- $_ := set $config "public-url" $url }}
{{- end }}
{{- mergeOverwrite $config $values.config (get $values (last .)).config | toToml }}
{{- end }}

{{- define "drover.rollout" -}}
selector:
  matchLabels: {{- include "drover.selector" . | nindent 4 }}
# A new pod is ready before an old one stops, so a worker's sessions have somewhere to go.
strategy:
  rollingUpdate: { maxSurge: 25%, maxUnavailable: 0 }
{{- end }}

{{- define "drover.podMetadata" -}}
labels: {{- include "drover.selector" . | nindent 2 }}
annotations:
  checksum/config: {{ include "drover.config" . | sha256sum | quote }}
  {{- with (get (first .).Values (last .)).podAnnotations }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}

{{/* It ends in the list of volumes, for a role to add to. */}}
{{- define "drover.pod" -}}
{{- $root := first . }}
{{- $role := get $root.Values (last .) -}}
serviceAccountName: {{ include "drover.name" $root }}
automountServiceAccountToken: false
# Kubernetes names these variables after Services, and Drover would take some of them for flags.
enableServiceLinks: false
imagePullSecrets: {{ toJson $root.Values.image.pullSecrets }}
nodeSelector: {{ toJson $role.nodeSelector }}
tolerations: {{ toJson $role.tolerations }}
topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: kubernetes.io/hostname
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels: {{- include "drover.selector" . | nindent 8 }}
securityContext: { runAsNonRoot: true, runAsUser: 10001, runAsGroup: 10001, fsGroup: 10001 }
volumes:
  - name: config
    configMap: { name: {{ include "drover.name" $root }}-{{ last . }} }
  - name: secrets
    secret: { secretName: {{ $root.Values.secretName | quote }}, defaultMode: 288 } # 0440
  - name: tmp
    emptyDir: {}
{{- end }}

{{/* It ends in the list of mounts, for a role to add to. */}}
{{- define "drover.container" -}}
{{- $root := first . }}
{{- $image := $root.Values.image -}}
image: "{{ required "image.repository is required" $image.repository }}:{{ $image.tag | default $root.Chart.AppVersion }}"
imagePullPolicy: {{ $image.pullPolicy }}
args: [{{ last . }}]
env:
  - { name: DROVER_CONFIG, value: /etc/drover/drover.toml }
  # The image's own values would beat the file's.
  - { name: DROVER_LISTEN, value: "" }
  - { name: DROVER_LOG_FORMAT, value: "" }
  {{- with $root.Values.env }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
envFrom: {{ toJson $root.Values.envFrom }}
ports:
  - { name: http, containerPort: 7070 }
resources: {{ toJson (get $root.Values (last .)).resources }}
startupProbe:
  httpGet: { path: /healthz, port: http }
  periodSeconds: 2
  failureThreshold: 60
# It does not depend on NATS or Redis, so their outage restarts nothing.
livenessProbe:
  httpGet: { path: /healthz, port: http }
  timeoutSeconds: 5
  failureThreshold: 6
readinessProbe:
  httpGet: { path: /readyz, port: http }
  periodSeconds: 5
  timeoutSeconds: 5
volumeMounts:
  - { name: config, mountPath: /etc/drover, readOnly: true }
  - { name: secrets, mountPath: /run/secrets/drover, readOnly: true }
  - { name: tmp, mountPath: /tmp }
{{- end }}

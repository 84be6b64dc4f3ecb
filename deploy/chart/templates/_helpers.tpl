{{- define "kubeplan.name" -}}
{{ contains "kubeplan" .Release.Name | ternary .Release.Name (printf "%s-kubeplan" .Release.Name) }}
{{- end }}

{{/* For roles, which releases in different namespaces must not share. */}}
{{- define "kubeplan.roleName" -}}
{{ include "kubeplan.name" . }}:{{ .Release.Namespace }}
{{- end }}

{{- define "kubeplan.selector" -}}
app.kubernetes.io/name: kubeplan
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "kubeplan.labels" -}}
{{ include "kubeplan.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "kubeplan.metadata" -}}
name: {{ include "kubeplan.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels: {{- include "kubeplan.labels" . | nindent 2 }}
{{- end }}

{{/* Links in comments and notifications point at the Ingress, unless the configuration says otherwise. */}}
{{- define "kubeplan.config" -}}
{{- $config := deepCopy .Values.config }}
{{- if and .Values.ingress.enabled (not $config.publicUrl) }}
{{- $_ := set $config "publicUrl" (printf "https://%s" .Values.ingress.host) }}
{{- end }}
{{- toYaml $config }}
{{- end }}

{{/* A role and its binding to the service account. Takes `root`, `rules`, and `namespace` unless it is cluster-wide. */}}
{{- define "kubeplan.role" -}}
{{- $kind := empty .namespace | ternary "ClusterRole" "Role" }}
{{- $name := include "kubeplan.roleName" .root }}
{{- $metadata := dict "name" $name "labels" (include "kubeplan.labels" .root | fromYaml) }}
{{- with .namespace }}{{ $_ := set $metadata "namespace" . }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules: {{- toYaml .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ include "kubeplan.name" .root }}
    namespace: {{ .root.Release.Namespace | quote }}
{{- end }}

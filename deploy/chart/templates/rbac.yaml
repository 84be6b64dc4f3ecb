apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "kubeplan.metadata" . | nindent 2 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- if .Values.rbac.create }}
{{- $clusterRules := .Values.rbac.rules }}
{{- with .Values.rbac.namespaces }}
{{- /* Planning reads these two: whether a namespace exists, and a custom resource's schema. */}}
{{- $clusterRules = list
  (dict "apiGroups" (list "") "resources" (list "namespaces") "resourceNames" . "verbs" (list "get"))
  (dict "apiGroups" (list "apiextensions.k8s.io") "resources" (list "customresourcedefinitions") "verbs" (list "get"))
}}
{{- range . }}
{{- include "kubeplan.role" (dict "root" $ "namespace" . "rules" $.Values.rbac.rules) }}
{{- end }}
{{- end }}
{{- if .Values.rbac.impersonate }}
{{- $clusterRules = append $clusterRules (dict "apiGroups" (list "") "resources" (list "users" "groups") "verbs" (list "impersonate")) }}
{{- end }}
{{- include "kubeplan.role" (dict "root" . "rules" $clusterRules) }}
{{- end }}

apiVersion: v1
kind: ConfigMap
metadata: {{- include "kubeplan.metadata" . | nindent 2 }}
data:
  config.yaml: | {{- include "kubeplan.config" . | nindent 4 }}

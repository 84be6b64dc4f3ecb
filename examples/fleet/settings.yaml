apiVersion: v1
kind: ConfigMap
metadata:
  name: banner
data:
  RELEASE: 1.4.2

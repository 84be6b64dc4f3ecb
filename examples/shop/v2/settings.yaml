apiVersion: v1
kind: ConfigMap
metadata:
  name: web
data:
  CURRENCY: EUR
  LOG_LEVEL: info
---
apiVersion: v1
kind: Secret
metadata:
  name: database
stringData:
  DATABASE_USER: shop
  DATABASE_PASSWORD: example-second-password

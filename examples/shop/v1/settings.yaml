apiVersion: v1
kind: ConfigMap
metadata:
  name: web
data:
  CURRENCY: EUR
  LOG_LEVEL: debug
---
apiVersion: v1
kind: Secret
metadata:
  name: database
stringData:
  DATABASE_USER: shop
  DATABASE_PASSWORD: example-first-password

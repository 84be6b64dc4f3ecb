# The spec of an imaginary traffic router, as demanding as those of real operators, and a sample that satisfies it.
schema:
  type: object
  required: [class, listeners]
  x-kubernetes-validations:
    - rule: "!has(self.routes) || self.routes.all(r, self.listeners.exists(l, l.name == r.listener))"
      message: a route must name a listener
    - rule: "!has(oldSelf.storage) || has(self.storage)"
      message: storage cannot be removed
  properties:
    class:
      type: string
      maxLength: 20
      pattern: '^[a-z]([-\w]*\w)?$'
      x-kubernetes-validations: [{rule: self == oldSelf, message: is immutable}]
    replicas:
      type: object
      default: {min: 1, max: 3}
      properties:
        min: {type: integer, minimum: 0, default: 1}
        max: {type: integer, maximum: 100, default: 3}
        surge: {x-kubernetes-int-or-string: true, pattern: '^\d+%$', anyOf: [{type: integer}, {type: string}]}
      x-kubernetes-validations:
        - rule: self.min <= self.max
          fieldPath: .max
          reason: FieldValueForbidden
          messageExpression: "'must be at least ' + (self.min == 5 ? '5' : 'the minimum')"
    listeners:
      type: array
      minItems: 1
      maxItems: 3
      x-kubernetes-list-type: map
      x-kubernetes-list-map-keys: [name]
      x-kubernetes-validations:
        - rule: self.all(a, self.exists_one(b, a.port == b.port && a.protocol == b.protocol))
      items:
        type: object
        required: [name, port]
        properties:
          name: {type: string, maxLength: 20}
          port:
            type: integer
            minimum: 1
            maximum: 65535
            x-kubernetes-validations: [{rule: self >= oldSelf}]
          protocol: {type: string, enum: [HTTP, HTTPS, TCP], default: HTTP}
          hosts:
            type: array
            maxItems: 4
            x-kubernetes-list-type: set
            items: {type: string, format: hostname}
          tls:
            type: object
            oneOf: [{required: [secret]}, {required: [issuer]}]
            properties: {secret: {type: string}, issuer: {type: string}, verify: {type: boolean, default: true}}
        x-kubernetes-validations:
          - rule: has(self.tls) == (self.protocol == 'HTTPS')
    routes:
      type: array
      maxItems: 4
      items:
        type: object
        required: [listener]
        properties:
          listener: {type: string, maxLength: 20}
          match:
            type: object
            default: {path: /}
            properties:
              type: {type: string, enum: [Prefix, Exact], default: Prefix}
              path: {type: string, maxLength: 100, x-kubernetes-validations: [{rule: "!self.contains('//')"}]}
          timeout: {type: string, maxLength: 10, x-kubernetes-validations: [{rule: "duration(self) <= duration('1h')"}]}
          weight: {type: integer, nullable: true, minimum: 0}
    storage:
      type: string
      maxLength: 10
      x-kubernetes-validations:
        - rule: isQuantity(self) && !quantity(self).isLessThan(quantity(oldSelf))
    logging:
      type: object
      default: {}
      properties:
        level: {type: string, default: info}
    headers:
      type: object
      maxProperties: 4
      additionalProperties: {type: string, maxLength: 5}
    selector:
      type: object
      x-kubernetes-map-type: atomic
      additionalProperties: {type: string}
    extra: {type: object, x-kubernetes-preserve-unknown-fields: true}
    template: {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true}
sample:
  class: edge
  replicas: {min: 2, max: 4, surge: 25%}
  listeners:
    - {name: web, port: 80, hosts: [a.example.com, b.example.com]}
    - {name: secure, port: 443, protocol: HTTPS, tls: {secret: web, verify: false}}
  routes:
    - {listener: web, match: {type: Exact, path: /health}, timeout: 30s, weight: 1}
    - {listener: secure}
  storage: 2Gi
  headers: {X-Frame: deny, example.com/id: "1"}
  selector: {app: web, tier: edge}
  extra: {anything: [1, {goes: true}]}
  template: {apiVersion: v1, kind: ConfigMap, metadata: {name: web, labels: {app: web}}, data: {a: b}}

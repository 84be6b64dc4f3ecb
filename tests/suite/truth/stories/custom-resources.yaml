parts:
  - &text {type: string}
  - &served {served: true, storage: true, subresources: {status: {}}}
  - &fields
    size: *text
    old: *text
    logging: {type: object, properties: {level: *text}}
    free: {type: object, x-kubernetes-preserve-unknown-fields: true}
    ports: {type: array, items: &port {type: object, required: [name], properties: {name: *text, number: {type: integer}}}}
  - &schema {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: *fields}}}}
  - &names {group: HERE.example.com, scope: Namespaced, names: {kind: Gadget, plural: gadgets}}
  - &definition
    apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata: {name: gadgets.HERE.example.com}
    spec: {<<: *names, versions: [{<<: *served, name: v1, schema: *schema}]}
  - &later
    openAPIV3Schema:
      type: object
      properties:
        spec:
          type: object
          properties:
            size: *text
            colour: {type: string, default: blue}
            ports: {type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [name], items: *port}
  - &upgraded {<<: *definition, spec: {<<: *names, versions: [{<<: *served, name: v1, schema: *later}]}}
  - &gadget {apiVersion: HERE.example.com/v1, kind: Gadget, metadata: {name: one}, spec: {size: small}}

stories:
  a generated definition has a status and empty fields:
    - plan:
        - <<: *definition
          metadata: {name: gadgets.HERE.example.com, creationTimestamp: null}
          spec: {<<: *names, preserveUnknownFields: false, versions: [{<<: *served, name: v1, schema: *schema, additionalPrinterColumns: []}]}
          status: {acceptedNames: {kind: "", plural: ""}, conditions: [], storedVersions: []}
  an object loses its last field:
    - {plan: [{<<: *gadget, spec: {size: small, logging: {level: debug}}}, *definition]}
    - {edit: {spec: {logging: {level: null}}}, has: {/spec/logging: {}}}
  empty values and numbers count in a custom resource:
    - {plan: [{<<: *gadget, spec: {free: {a: 1.0, b: 9007199254740993, c: 0.1, d: 1e21}}}, *definition]}
    - {edit: {spec: {free: {b: 9007199254740992}}}, action: patch}
    - {edit: {spec: {free: {a: "1"}}}, action: patch}
    - {edit: {spec: {ports: [], free: {e: {}, f: "", g: false}}}, action: patch}
  an upgrade adds a field that a resource uses, and drops one that it used:
    - {plan: [{<<: *gadget, spec: {size: small, old: a}}, *definition]}
    - {plan: [{<<: *gadget, spec: {size: large, colour: red}}, *upgraded], migrates: true, has: {/spec: {size: large, colour: red}}}
  an upgrade drops a field that a resource still uses:
    - {plan: [{<<: *gadget, spec: {old: a}}, *definition]}
    - {plan: [{<<: *gadget, spec: {old: a}}, *upgraded], refused: spec.old}
  a resource moves to a version that the plan adds:
    - {plan: [{<<: *gadget, spec: {size: small, old: a}}, *definition]}
    - plan:
        - {<<: *gadget, apiVersion: HERE.example.com/v2, spec: {size: large}}
        - <<: *definition
          spec: {<<: *names, versions: [{<<: *served, name: v1, storage: false, schema: *schema}, {<<: *served, name: v2, schema: *schema}]}
      action: patch
      migrates: true
      has: {/spec: {size: large}}
  a resource uses a version that the plan stops serving:
    - {plan: [*gadget, *definition]}
    - plan:
        - *gadget
        - <<: *definition
          spec: {<<: *names, versions: [{name: v1, served: false, storage: true, schema: *schema}, {name: v2, served: true, storage: false, schema: *schema}]}
      refused: v1
  the stored version lacks a field and defaults another:
    - plan:
        - {<<: *gadget, spec: {size: small, old: a}}
        - <<: *definition
          spec: {<<: *names, versions: [{<<: *served, name: v1, storage: false, schema: *schema}, {<<: *served, name: v2, schema: *later}]}
      has: {/spec: {size: small}}
  a resource from Helm loses a field while its operator writes:
    - {plan: [*definition]}
    - {by: helm, create: [{<<: *gadget, spec: {size: small, old: a, free: {a: {b: 1, c: 2}}}}]}
    - {by: operator, patch: {metadata: {finalizers: [example.com/a]}, spec: {logging: {level: info}}}}
    - {edit: {spec: {old: null, free: {a: {c: null}}}}, has: {/spec: {size: small, free: {a: {b: 1}}, logging: {level: info}}}}
  a partial manifest meets an upgrade:
    - {plan: [{<<: *gadget, spec: {size: small, ports: [{name: a}]}}, *definition]}
    - {plan: [{<<: *gadget, spec: {colour: red}}, *upgraded], options: strategy=patch, migrates: true, has: {/spec/size: small, /spec/colour: red}}

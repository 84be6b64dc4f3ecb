- name: a variable's value changes
  plan: {ConfigMap/settings: {data.MODE: slow}}
  finds: ["caution staleConfiguration ConfigMap/settings: Deployment shop/api reads MODE of ConfigMap shop/settings"]
- name: the pods restart too
  plan: {ConfigMap/settings: {data.MODE: slow}, Deployment/api: {spec.template.metadata.annotations: {checksum: "2"}}}
- name: a controller restarts them
  given: {Deployment/api: {metadata.annotations: {reloader.stakater.com/auto: "true"}}}
  plan: {ConfigMap/settings: {data.MODE: slow}}
- name: a mounted file is updated by the kubelet
  given: {Deployment/api: {POD.volumes: &volumes [{name: files, configMap: {name: settings}}]}}
  plan: {ConfigMap/settings: &file {'data["nginx.conf"]': worker 2}}
- name: but not through subPath
  given: {Deployment/api: {POD.volumes: *volumes, CONTAINER.volumeMounts: [{name: files, subPath: nginx.conf}]}}
  plan: {ConfigMap/settings: *file}
  finds: ["caution staleConfiguration ConfigMap/settings: through a subPath mount"]
- name: a field in use is dropped
  given: &cart
    Cart/first:
      new:
        apiVersion: shop.test/v1
        kind: Cart
        metadata: {name: first, managedFields: [{apiVersion: shop.test/v1beta1}]}
        spec: {size: 5, note: fragile, tax: low}
  plan: {CustomResourceDefinition/carts.shop.test: {"spec.versions[1].schema.openAPIV3Schema.properties.spec.properties.note": null}}
  finds: ["breaking storedObjects CustomResourceDefinition/carts.shop.test: drops spec.note, set by 1 object: Cart shop/first"]
- name: fields that are unused, or only defaulted, are dropped
  given: *cart
  plan:
    CustomResourceDefinition/carts.shop.test:
      "spec.versions[1].schema.openAPIV3Schema.properties.spec.properties.coupon": null
      "spec.versions[1].schema.openAPIV3Schema.properties.spec.properties.tax": null
- name: a field is added
  given: *cart
  plan: {CustomResourceDefinition/carts.shop.test: {"spec.versions[1].schema.openAPIV3Schema.properties.spec.properties.gift": {type: boolean}}}
  reads: []
- name: a stored object becomes invalid
  given: *cart
  plan: {CustomResourceDefinition/carts.shop.test: {"spec.versions[1].schema.openAPIV3Schema.properties.spec.properties.size.maximum": 3}}
  finds: ["breaking storedObjects CustomResourceDefinition/carts.shop.test: no longer accepts spec.size"]
- name: the plan corrects that object
  given: *cart
  plan:
    CustomResourceDefinition/carts.shop.test: {"spec.versions[1].schema.openAPIV3Schema.properties.spec.properties.size.maximum": 3}
    Cart/first: {spec.size: 2}
- name: a version in use is no longer served
  given: *cart
  plan: {CustomResourceDefinition/carts.shop.test: {"spec.versions[0].served": false}}
  finds: ["breaking storedObjects CustomResourceDefinition/carts.shop.test: stops serving v1beta1"]
- name: a definition is deleted with an object
  given: *cart
  plan: {CustomResourceDefinition/carts.shop.test: null}
  finds: ["breaking deletedContents CustomResourceDefinition/carts.shop.test: 1 object that this plan does not list: Cart shop/first"]
- name: the plan lists that object
  given: *cart
  plan: {CustomResourceDefinition/carts.shop.test: null, Cart/first: null}
- name: a namespace is deleted
  plan: {Namespace/shop: null, ConfigMap/settings: null}
  finds: ["breaking deletedContents Namespace/shop: 10 objects that this plan does not list: Deployment api; HorizontalPodAutoscaler api"]
- name: one of two victims cannot silence the loss of the other
  given:
    Cart/first: {new: {apiVersion: shop.test/v1, metadata: {annotations: {kubeplan/silence: deletedContents}}}}
    Cart/second: {new: {apiVersion: shop.test/v1}}
  plan: {CustomResourceDefinition/carts.shop.test: null}
  finds: ["breaking deletedContents CustomResourceDefinition/carts.shop.test: Cart"]

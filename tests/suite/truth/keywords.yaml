# A field's schema, perhaps a rule on it, and values that the server takes and refuses. `since` is a minor release.
- {schema: {type: integer}, valid: [1, -9007199254740993], invalid: [1.5, "1", true, null, []]}
- {schema: {x-kubernetes-int-or-string: true}, valid: [1, "a"], invalid: [1.5, true, {}]}
- {schema: {type: string, nullable: true, default: a}, valid: [null, b], invalid: [1]}
- {schema: {type: string, default: a}, valid: [null], invalid: [{}]}
- {schema: {type: string, nullable: true, enum: [a]}, valid: [a], invalid: [b, null]}
- {schema: {type: string, minLength: 2, maxLength: 2}, valid: ["éé", "😀😀"], invalid: ["é", "abc"]}
- {schema: {type: number, minimum: 0.5, maximum: 2, exclusiveMaximum: true}, valid: [0.5, 0, 1.9], invalid: [0.4, 2]}
- {schema: {type: number, multipleOf: 0.1}, valid: [0.3, 0.7], invalid: [0.35, 1]}
- {schema: {type: integer, multipleOf: 3}, valid: [0, -6], invalid: [4]}
- {schema: {type: string, pattern: '^[\w-.]+\d{,2}$'}, valid: ["a-b.1{,2}"], invalid: ["a12", "é1{,2}"]}
- {schema: {type: array, items: {type: string, default: a}, maxItems: 2}, valid: [[], [b, c]], invalid: [[a, b, c], [1]]}
- {schema: {type: array, x-kubernetes-list-type: set, items: {type: integer}}, valid: [[1, 2]], invalid: [[1, 2, 1], [null]]}
- schema: &ports
    type: array
    maxItems: 4
    x-kubernetes-list-type: map
    x-kubernetes-list-map-keys: [port, protocol]
    items: {type: object, required: [port], properties: {port: {type: integer}, protocol: {type: string, maxLength: 3, default: TCP}}}
  valid: [[{port: 53}, {port: 53, protocol: UDP}]]
  invalid: [[{port: 53}, {port: 53, protocol: TCP}], [{protocol: UDP}], [{port: 53, name: dns}]]
- schema: {type: object, minProperties: 1, additionalProperties: {type: object, properties: {a: {type: integer, default: 1}}}}
  valid: [{one: {}, two: {a: 2}}]
  invalid: [{}, {one: {b: 1}}, {one: null}]
- {schema: {type: object}, valid: [{dropped: 1}], invalid: [[]]}
- schema: {type: object, x-kubernetes-preserve-unknown-fields: true, properties: {a: {type: object, properties: {b: {type: integer}}}}}
  valid: [{kept: {c: null}}, {a: {b: 1, dropped: 2}}]
  invalid: [{a: {b: x}}]
- schema:
    type: object
    properties: {a: {type: integer}, b: {type: integer}}
    oneOf: [{required: [a]}, {required: [b]}]
    allOf: [{properties: {a: {minimum: 1}}}]
    anyOf: [{properties: {b: {maximum: 1}}}, {properties: {b: {minimum: 5}}}]
    not: {required: [a], properties: {a: {enum: [13]}}}
  valid: [{a: 1}, {b: 7}]
  invalid: [{}, {a: 1, b: 1}, {a: 0}, {b: 3}, {a: 13}]
- schema: {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true}
  rule: self.kind != 'Secret' && self.metadata.name != 'root'
  valid: [{apiVersion: v1, kind: Pod, metadata: {name: A_b, labels: {}, creationTimestamp: null}, spec: 1}]
  invalid:
    - {kind: Pod, metadata: {name: a}}
    - {apiVersion: v1, kind: Secret, metadata: {name: a}}
    - {apiVersion: v1, kind: Pod, metadata: {name: a, labels: {a: b c}}}
    - {apiVersion: v1, kind: Pod, metadata: {name: a, lables: {a: b}}}

- {schema: {type: string, format: date-time}, valid: ["2024-02-29T23:59:59.5+02:00"], invalid: ["2023-02-29T00:00:00Z", "2024-01-01"]}
- {schema: {type: string, format: date}, valid: ["2024-02-29"], invalid: ["2024-2-29"]}
- {schema: {type: string, format: duration}, valid: [1h30m, 3 days], invalid: [soon, "5"]}
- {schema: {type: string, format: byte}, valid: ["aGk="], invalid: ["aGk", ""]}
- {schema: {type: string, format: uri}, valid: ["https://example.com/a?b", /path, "urn:a"], invalid: [example.com, "http://a b"]}
- {schema: {type: string, format: email}, valid: [a@example.com, "Team <a@b>"], invalid: [a, a..b@c]}
- {schema: {type: string, format: hostname}, valid: [a.example.com, localhost], invalid: [my-host, a..com, 192.0.2.1]}
- {schema: {type: string, format: ipv4}, valid: [192.0.2.1, 192.000.2.1], invalid: [192.0.2.256, "::1"]}
- {schema: {type: string, format: ipv6}, valid: ["2001:db8::1"], invalid: [192.0.2.1]}
- {schema: {type: string, format: cidr}, valid: [192.0.2.1/24, "::/0"], invalid: [192.0.2.0/33, 192.0.2.0]}
- {schema: {type: string, format: mac}, valid: ["00:00:5e:00:53:01", 0000.5e00.5301], invalid: ["00:00:5e:00:53"]}
- {schema: {type: string, format: uuid4}, valid: [0f0e0d0c-0b0a-4908-8706-050403020100], invalid: [0f0e0d0c-0b0a-1908-8706-050403020100]}
- {schema: {type: string, format: isbn}, valid: ["123456789X", 978-0-00-000000-2], invalid: ["1234567890"]}
- {schema: {type: string, format: creditcard}, valid: [4000 0000 0000 0002], invalid: [4000 0000 0000 0003]}
- {schema: {type: string, format: rgbcolor}, valid: ["rgb(0, 128,255)"], invalid: ["rgb(0,0,256)"]}
- {schema: {type: string, format: made-up}, valid: [anything], invalid: [1]}

- {schema: &text {type: string, maxLength: 64}, rule: "self.size() == 2 && self.charAt(1) == 'b'", valid: [éb], invalid: [é, ba]}
- {schema: *text, rule: "self.substring(1, 3).upperAscii() == 'BC' && self.indexOf('c') == 2", valid: [ébcd], invalid: [ab, abd]}
- {schema: *text, rule: "self.trim().replace('-', ':').split(':', 2)[1] == 'b:c'", valid: [" a-b-c "], invalid: [a-b, a]}
- {schema: *text, since: 34, rule: 'self.findAll("\\d+").map(n, int(n)).sum() == 12 && self.matches(r"^\w+$")', valid: [a5b7], invalid: [é12, a5]}
- {schema: *text, rule: "duration(self) > duration('1m')", valid: [1.5m], invalid: [60s, 1d]}
- {schema: *text, rule: "timestamp(self).getDayOfWeek() == 1", valid: ["2024-01-02T01:00:00+02:00"], invalid: ["2024-01-02T01:00:00Z", soon]}
- {schema: *text, rule: "isURL(self) && url(self).getHostname() == 'a' && url(self).getPort() == ''", valid: ["x://u@a/b"], invalid: ["x://a:1", a]}
- {schema: *text, rule: "quantity(self).add(1).compareTo(quantity('1025')) == 0", valid: [1Ki, 1.024k, 1024000m], invalid: [1k, 1K]}
- {schema: *text, rule: quantity(self).isInteger(), valid: [1k, 1Gi], invalid: [1000m, 1.5Gi]}
- {schema: *text, since: 31, rule: "cidr('192.0.2.0/24').containsIP(self) && ip(self).family() == 4", valid: [192.0.2.9], invalid: [192.0.3.9, 192.0.2.09]}
- {schema: *text, since: 31, rule: "isCIDR(self) && cidr(self).prefixLength() > 8 && ip.isCanonical(self.split('/')[0])", valid: ["2001:db8::/32"], invalid: ["2001:DB8::/32", "::/0"]}
- {schema: *text, since: 32, rule: "!format.dns1123Label().validate(self).hasValue()", valid: [a-b], invalid: [a.b, A]}
- {schema: *text, since: 34, rule: "semver(self, true).isGreaterThan(semver('1.2.0-rc.2'))", valid: [v1.2, 1.2.0-rc.10], invalid: [1.2.0-rc.1, one]}
- {schema: {type: string, format: duration}, rule: self.getHours() == 48, valid: [2d], invalid: [47h]}
- {schema: {type: string, format: date}, rule: "self + duration('24h') > timestamp('2024-03-01T00:00:00Z')", valid: ["2024-03-01"], invalid: ["2024-02-29"]}
- {schema: {type: string, format: byte, maxLength: 8}, rule: "self == b'hi'", valid: ["aGk="], invalid: ["aG8="]}
- {schema: {type: number}, rule: self / 2.0 > 1, valid: [3], invalid: [2]}
- {schema: {type: integer}, rule: 10 / self * self > 0 || self == 0, valid: [0, 5], invalid: [11]}
- {schema: {type: integer}, rule: self * 2 > 0, valid: [1], invalid: [9223372036854775807]}
- {schema: {x-kubernetes-int-or-string: true}, rule: "type(self) == string ? self == 'all' : self < 5", valid: [all, 4], invalid: ["4", 5]}
- {schema: {x-kubernetes-int-or-string: true}, rule: self > 1, valid: [2], invalid: ["2"]}
- {schema: &numbers {type: array, maxItems: 8, items: {type: integer}}, rule: self.isSorted() && self.min() > 0, valid: [[1, 1, 2]], invalid: [[2, 1], []]}
- {schema: *numbers, since: 34, rule: "self.map(n, double(n)).sum() + 0.5 < 2.0", valid: [[], [1]], invalid: [[1, 1]]}
- {schema: *numbers, since: 30, rule: "sets.contains([1, 2, 3], self) && sets.intersects(self, [1])", valid: [[3, 1]], invalid: [[2], [1, 4]]}
- {schema: *numbers, since: 33, rule: "self.all(i, n, n > i) && self.transformList(i, n, n - i) == [1, 1]", valid: [[1, 2]], invalid: [[1, 1], [2, 2]]}
- {schema: *numbers, rule: "self == [1, 2]", valid: [[1, 2]], invalid: [[2, 1]]}
- {schema: {<<: *numbers, x-kubernetes-list-type: set}, rule: "self == [1, 2] && (self + [2, 3]).size() == 3", valid: [[2, 1]], invalid: [[1, 3]]}
- schema: {type: array, minItems: 2, maxItems: 2, items: *ports}
  rule: self[0] == self[1]
  valid: [[[{port: 1}, {port: 2}], [{port: 2}, {port: 1, protocol: TCP}]]]
  invalid: [[[{port: 1}], [{port: 1, protocol: UDP}]]]
- schema: {type: object, maxProperties: 4, additionalProperties: {type: integer}}
  rule: "'a.b' in self && self.all(key, self[key] > 0) && self[?'c'].orValue(1) == 1"
  valid: [{a.b: 2}]
  invalid: [{a: 1}, {a.b: 0}, {a.b: 1, c: 2}]
- schema: {type: object, properties: {a-b.c/d: *text, namespace: *text, x__y: *text, my_field: *text}}
  rule: self.a__dash__b__dot__c__slash__d == self.__namespace__ && self.x__underscores__y == self.my_field
  valid: [{a-b.c/d: a, namespace: a, x__y: b, my_field: b}]
  invalid: [{a-b.c/d: a, namespace: b, x__y: b, my_field: b}, {}]
- schema: {type: object, properties: {a: {type: object, nullable: true, properties: {b: {type: integer}}}}}
  rule: "!has(self.a) || self.?a.b.optMap(b, b + 1).orValue(0) == 2"
  valid: [{}, {a: null}, {a: {b: 1}}]
  invalid: [{a: {}}, {a: {b: 2}}]
- {schema: {type: integer}, rule: self == oldSelf + 1, valid: [7]}
- since: 30
  schema: {type: integer, x-kubernetes-validations: [{rule: oldSelf.hasValue() || self == 1, optionalOldSelf: true}]}
  valid: [1]
  invalid: [2]

# YAML on which readers disagree.
---
--- # an empty document comes before this one
apiVersion: example.com/v1
kind: Sample
metadata: {name: words}
spec:
  booleans: [y, Y, yes, on, ON, "on", n, No, off, yEs, tRUE]
  nulls: [~, null, Null, nULL]
  empty:
  texts: [=, <<, 1:30, 1.2.3, 100m, inf, 2024-01-02, 2024-01-02T03:04:05Z, é😀]
  tags: [!!str 123, !!int '12', !!float 1, !!binary aGk=, !own 12, !!timestamp 2024-01-02]
  large: [9223372036854775807, 9223372036854775808, 18446744073709551616, 1234e56, 1e999]
  comment: "close"#to the quote
...
---
apiVersion: example.com/v1
kind: Sample
metadata: {name: keys}
spec:
  80: port
  0644: mode
  1.10: version
  on: push
  twice: first
  twice: last
  ? long
  : form
---
apiVersion: example.com/v1
kind: Sample
metadata: {name: merges}
spec:
  one: &one {a: 1, b: 1}
  two: &two {a: 2, c: 2}
  below: {<<: *one, a: 9}
  above: {a: 9, <<: *one}
  listed: {<<: [*one, *two]}
  repeated: {<<: *one, <<: *two}
  quoted: {'<<': *one}
---
apiVersion: example.com/v1
kind: SampleList
items:
- metadata: &shared {name: item-without-a-type}
- apiVersion: example.com/v1
  kind: Sample
  metadata: {<<: *shared, name: item}
---
apiVersion: example.com/v1
kind: Sample
metadata: {name: layout}
spec:
  unindented: [
  a,
  b, ]
  wrapped: one
    two

    three
  quoted: "one \
    two\x21\u00e9\_"
  single: 'it''s
    fine'
---
{"apiVersion": "example.com/v1", "kind": "Sample", "metadata": {"name": "json"}, "spec": [1.0, 1e3, 0.25]}
---
apiVersion: example.com/v1
kind: Sample
metadata: {name: blocks}
spec:
  header: |#comment
    text
  separator: |
    a
    ---
    b
  folded: >-
    one
    two
      kept

    three
  indented: |2
      deeper
    level
  last: |+
    kept


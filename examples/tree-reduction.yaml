#   deertrail run examples/tree-reduction.yaml -i groupSize=2
# With an agent in place of `combine`, this summarises more text than a model can read at once.
name: Tree reduction
description: Combines a list in groups, then the groups' results in groups, until one value is left.
inputSchema:
  type: object
  properties:
    values:
      type: array
      minItems: 1
      items: {type: number}
      default: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20]
    groupSize: {type: integer, minimum: 2, default: 3}
nodes:
  - {id: start, type: start}
  - id: groups
    type: foreach
    name: For each group
    config:
      items: "{{ loops.levels.vars.left | chunk(inputs.groupSize) }}"
      body:
        nodes:
          - id: combine
            type: transform
            config:
              values: {total: "{{ loops.groups.item | sum }}"}
      collect: "{{ nodes.combine.data.total }}"
  - id: levels
    type: loop
    name: Until one is left
    config:
      bodyEntry: groups
      maxIterations: 20
      variables:
        left:
          initial: "{{ inputs.values }}"
          next: "{{ nodes.groups.data.results }}"
      while: {left: "{{ loops.levels.vars.left | length }}", op: gt, right: 1}
  - id: result
    type: output
    config:
      values:
        total: "{{ nodes.levels.data.vars.left[0] }}"
        levels: "{{ nodes.levels.data.iterations }}"
edges:
  - {source: start, target: groups}
  - {source: groups, target: levels}
  - {source: levels, sourcePort: continue, target: groups}
  - {source: levels, sourcePort: done, target: result}

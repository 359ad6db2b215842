#   deertrail run examples/parallel-map.yaml -i 'numbers=[12, 97, 360]'
name: Parallel map
description: Factorises each number of a list, four at a time. The results keep the list's order.
inputSchema:
  type: object
  properties:
    numbers:
      type: array
      items: {type: integer, minimum: 2, maximum: 1000000000}
      default: [84, 97, 1001, 65536, 999983, 123456789]
nodes:
  - {id: start, type: start}
  - id: each
    type: foreach
    name: For each number
    config:
      items: "{{ inputs.numbers }}"
      parallelism: 4
      body:
        nodes:
          - id: factorise
            type: code
            config:
              inputs: {number: "{{ loops.each.item }}"}
              source: |
                def main(inputs):
                    rest, factors, divisor = inputs["number"], [], 2
                    while divisor * divisor <= rest:
                        if rest % divisor:
                            divisor += 1
                        else:
                            factors.append(divisor)
                            rest //= divisor
                    return {"factors": factors + [rest]}
      collect:
        number: "{{ loops.each.item }}"
        factors: '{{ nodes.factorise.data.factors | join(" × ") }}'
  - id: result
    type: output
    config:
      values: {results: "{{ nodes.each.data.results }}"}
edges:
  - {source: start, target: each}
  - {source: each, target: result}

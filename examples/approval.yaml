#   deertrail run examples/approval.yaml -i item=Monitors -i amount=4200
name: Approval
description: A small purchase passes at once. A large one waits, for up to three days, until a person decides.
inputSchema:
  type: object
  required: [item, amount]
  properties:
    item: {type: string, description: What is to be bought}
    amount: {type: number, exclusiveMinimum: 0}
nodes:
  - {id: start, type: start}
  - id: size
    type: condition
    name: Over 1,000?
    config:
      branches:
        - port: large
          when: {left: "{{ inputs.amount }}", op: gt, right: 1000}
  - id: decide
    type: human_input
    name: Ask for approval
    config:
      # Add `assignees: [group:finance]`, and only that group may answer.
      prompt: "Approve {{ inputs.amount | format_number(2) }} for {{ inputs.item }}?"
      formSchema:
        type: object
        properties:
          comment: {type: string, title: Comment}
      actions: [approve, reject]
      timeoutSeconds: 259200
  - id: waived
    type: output
    config:
      values: {approved: true, comment: null}
  - id: approved
    type: output
    config:
      values:
        approved: true
        comment: "{{ nodes.decide.data.values.comment | default(null) }}"
  - id: refused
    type: output
    config:
      values:
        approved: false
        reason: "{{ nodes.decide.data.action }}"
        comment: "{{ nodes.decide.data.values.comment | default(null) }}"
edges:
  - {source: start, target: size}
  - {source: size, sourcePort: large, target: decide}
  - {source: size, sourcePort: else, target: waived}
  - {source: decide, sourcePort: approve, target: approved}
  - {source: decide, sourcePort: reject, target: refused}
  - {source: decide, sourcePort: timeout, target: refused}

# Needs a model that can call tools:
#   DEERTRAIL_AGENTS__FOLDER=examples/release-notes deertrail run examples/release-notes/workflow.yaml -i version=2.4.0
name: Release notes
description: A callable skill sorts the commits, and an agent follows a skill to write the notes to a file.
inputSchema:
  type: object
  required: [version]
  properties:
    version: {type: string}
    commits:
      type: string
      description: One commit subject a line
      default: |
        feat: export a report as PDF
        fix: keep leading zeros in postcodes
        feat!: remove the v1 API
        chore: update the linter
nodes:
  - {id: start, type: start}
  - id: sort
    type: skill
    config:
      mode: callable_skill
      skill: sort-commits
      inputs: {commits: "{{ inputs.commits }}"}
  - id: write
    type: skill
    config:
      mode: agent_skill
      agentId: release-editor
      skills: [release-notes]
      promptTemplate: "Write the notes for version {{ inputs.version }} from these changes: {{ nodes.sort.data }}"
      showToRunner: true
  - id: out
    type: output
    config:
      values:
        summary: "{{ nodes.write.data.answer }}"
        files: "{{ nodes.write.artifacts }}"
edges:
  - {source: start, target: sort}
  - {source: sort, target: write}
  - {source: write, target: out}

# Needs a model (see docs/agents.md), and the sample shop that `deertrail demo` registers:
#   deertrail run examples/reviewed-report.yaml -i language=English
# For a database of your own, change the node `sales` alone.
name: Reviewed report 评审报告
description: An analyst reads a query's rows, and a writer rewrites until a reviewer approves. Only then is there a Word file.
inputSchema:
  type: object
  properties:
    question:
      type: string
      default: How did sales develop from quarter to quarter, and which regions need attention?
    language:
      type: string
      default: 简体中文
outputSchema:
  type: object
  required: [approved, drafts, findings, report]
  properties:
    approved: {const: true}
    drafts: {type: integer, minimum: 1}
    findings: {type: string, minLength: 1}
    report: {format: file}
nodes:
  - {id: start, type: start}

  - id: sales
    type: sql_read
    name: Sales by region and quarter
    config:
      dataSourceId: ds_sample_shop
      statement: |
        SELECT r.name_zh || ' ' || r.name_en AS region,
               strftime('%Y', o.ordered_on) || ' Q' || ((strftime('%m', o.ordered_on) + 2) / 3) AS quarter,
               COUNT(DISTINCT o.id) AS orders,
               CAST(ROUND(SUM(i.quantity * i.unit_price_cents) / 100.0) AS INTEGER) AS revenue_yuan
        FROM orders o JOIN order_items i ON i.order_id = o.id JOIN regions r ON r.id = o.region_id
        WHERE o.status = 'paid' GROUP BY r.id, quarter ORDER BY r.id, quarter

  - id: analyst
    type: agent
    name: Analyse
    config:
      agentId: analyst
      promptTemplate: |
        {{ inputs.question }}

        Give the three to five findings that matter most, each with its figures. Use only this data:

        {{ nodes.sales.data.rows | table }}

  - id: writer
    type: agent
    name: Write
    config:
      agentId: writer
      showToRunner: true
      promptTemplate: |
        Write a one-page report for a manager, in {{ inputs.language }}, that answers: {{ inputs.question }}

        Use Markdown: a title, a summary, the findings with one small table, and a numbered list of next steps.
        Reply with the whole report and nothing else.

        The analyst's findings:
        {{ nodes.analyst.data.answer }}

        The data:
        {{ nodes.sales.data.rows | table }}

        {{ loops.rewrite.vars.request }}

  - id: reviewer
    type: agent
    name: Review
    config:
      agentId: reviewer
      promptTemplate: |
        The brief: a one-page report in {{ inputs.language }} that answers: {{ inputs.question }}
        Approve the draft if it meets the brief and its figures agree with the data. If not, say what must change.

        The data:
        {{ nodes.sales.data.rows | table }}

        The draft:
        {{ nodes.writer.data.answer }}
      responseMode: json
      responseSchema:
        type: object
        required: [approved, feedback]
        properties:
          approved: {type: boolean}
          feedback: {type: string}

  - id: rewrite
    type: loop
    name: Until approved
    config:
      bodyEntry: writer
      maxIterations: 3 # the port `exhausted` is not wired, so a third refusal fails the run
      variables:
        request:
          initial: ""
          next: |
            The reviewer refused your last draft: {{ nodes.reviewer.data.feedback }}

            That draft:
            {{ nodes.writer.data.answer }}
      while: {left: "{{ nodes.reviewer.data.approved }}", op: eq, right: false}

  - id: word
    type: document
    name: Word report
    config:
      name: reviewed-report
      format: docx
      content: |
        {{ nodes.writer.data.answer }}

  - id: result
    type: output
    config:
      values:
        approved: "{{ nodes.reviewer.data.approved }}"
        drafts: "{{ nodes.rewrite.data.iterations }}"
        findings: "{{ nodes.analyst.data.answer }}"
        report: "{{ nodes.word.data }}"
edges:
  - {source: start, target: sales}
  - {source: sales, target: analyst}
  - {source: analyst, target: writer}
  - {source: writer, target: reviewer}
  - {source: reviewer, target: rewrite}
  - {source: rewrite, sourcePort: continue, target: writer}
  - {source: rewrite, sourcePort: done, target: word}
  - {source: word, target: result}

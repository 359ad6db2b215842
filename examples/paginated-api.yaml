# Reads every page of an API that answers {"items": [...], "nextCursor": "..."}, with no cursor on the last page.
# For an API that needs a key or is on a private network, register it as a data source and give `page` its dataSourceId.
name: Paginated API
description: Follows an API's cursor with a loop, and gathers the items of all its pages.
inputSchema:
  type: object
  required: [url]
  properties:
    url:
      type: string
      description: The address of the list, such as https://api.example.com/v1/orders
    pageSize:
      type: integer
      minimum: 1
      default: 100
nodes:
  - id: start
    type: start
  - id: page
    type: http
    name: Read a page
    config:
      url: "{{ inputs.url }}"
      query:
        limit: "{{ inputs.pageSize }}"
        cursor: "{{ loops.pages.vars.cursor }}" # null on the first pass, so it is left out
      responseType: json
  - id: pages
    type: loop
    name: Until the last page
    config:
      bodyEntry: page
      maxIterations: 500 # with more pages than this the run fails, rather than give a part as the whole
      variables:
        cursor:
          initial: null
          next: "{{ nodes.page.data.body.nextCursor | default(null) }}"
      while: {left: "{{ loops.pages.vars.cursor }}", op: not_empty}
      collect: "{{ nodes.page.data.body.items }}"
  - id: result
    type: output
    config:
      values:
        pages: "{{ nodes.pages.data.iterations }}"
        items: "{{ nodes.pages.data.results | flatten }}"
edges:
  - {source: start, target: page}
  - {source: page, target: pages}
  - {source: pages, sourcePort: continue, target: page}
  - {source: pages, sourcePort: done, target: result}

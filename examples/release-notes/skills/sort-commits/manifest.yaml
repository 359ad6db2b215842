entry: sort.py
timeoutSeconds: 10
permissions: {}
inputSchema:
  type: object
  required: [commits]
  properties:
    commits: {type: string}
outputSchema:
  type: object
  required: [breaking, features, fixes]
  additionalProperties: {type: array, items: {type: string}}

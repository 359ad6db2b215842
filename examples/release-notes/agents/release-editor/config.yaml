description: Writes release notes for customers.
skills: [release-notes]
tool_groups: ["file:read", "file:write"]
model_settings: {temperature: 0.2}

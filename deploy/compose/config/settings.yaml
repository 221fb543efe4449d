# The team's settings; docs/team.md lists the keys. Upstream servers go in mcp.json beside this file.
permissions:
  defaultMode: acceptEdits
  deny:
    - Read(.env)

apiVersion: v2
name: toolgate
description: Coding tools and MCP servers for a team, behind one policy
type: application
version: 0.2.0
# The sandbox needs 1.33, which deployment.yaml checks.
kubeVersion: ">=1.30.0-0"

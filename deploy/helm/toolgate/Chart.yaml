apiVersion: v2
name: toolgate
description: Coding tools and MCP servers for a team, behind one policy
type: application
version: 0.1.0
# Pods in user namespaces, which the sandbox needs, are on by default from here.
kubeVersion: ">=1.33.0-0"

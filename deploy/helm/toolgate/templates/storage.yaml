apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "toolgate.metadata" . | nindent 2 }}
data:
  settings.yaml: {{ toYaml .Values.settings | quote }}
  mcp.json: {{ dict "mcpServers" .Values.mcpServers | toJson | quote }}
{{- if not .Values.storage.existingClaim }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "toolgate.metadata" . | nindent 2 }}
  annotations:
    # It holds people's work.
    helm.sh/resource-policy: keep
spec:
  accessModes: [{{ .Values.storage.accessMode }}]
  {{- with .Values.storage.className }}
  storageClassName: {{ . | quote }}
  {{- end }}
  resources:
    requests: {storage: {{ .Values.storage.size }}}
{{- end }}

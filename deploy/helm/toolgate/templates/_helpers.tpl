{{- define "toolgate.selector" -}}
app.kubernetes.io/name: toolgate
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "toolgate.metadata" -}}
name: {{ .Release.Name | quote }}
labels:
  {{- include "toolgate.selector" . | nindent 2 }}
  app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

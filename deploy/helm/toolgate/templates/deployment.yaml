{{- $many := gt (int .Values.replicas) 1 }}
{{- if and $many (or (not .Values.secret) (ne .Values.storage.accessMode "ReadWriteMany")) }}
{{- fail "more than one replica needs secret (with TOOLGATE_DATABASE and TOOLGATE_SECRET_KEY) and storage.accessMode ReadWriteMany" }}
{{- end }}
{{- $userNamespace := ternary .Values.userNamespace (not (empty .Values.seccompProfile)) (kindIs "bool" .Values.userNamespace) }}
{{- if and $userNamespace (semverCompare "<1.33.0-0" .Capabilities.KubeVersion.Version) }}
{{- fail "the sandbox needs Kubernetes 1.33, for pods in user namespaces; with team.upstreamsOnly, set seccompProfile to \"\"" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "toolgate.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    type: {{ ternary "RollingUpdate" "Recreate" $many }}
  selector:
    matchLabels:
      {{- include "toolgate.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "toolgate.selector" . | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      # A Service named toolgate would set TOOLGATE_* variables, which are read as settings.
      enableServiceLinks: false
      {{- if $userNamespace }}
      # The sandbox needs a /proc that nothing covers, which only a pod in a user namespace may have.
      hostUsers: false
      {{- end }}
      terminationGracePeriodSeconds: 35
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          {{- with .Values.seccompProfile }}
          type: Localhost
          localhostProfile: {{ . | quote }}
          {{- else }}
          type: RuntimeDefault
          {{- end }}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      containers:
        - name: toolgate
          image: {{ required "image must name one built from toolgate's Dockerfile" .Values.image | quote }}
          args: [serve, --team, --http, "0.0.0.0:8080", --allow-host, {{ include "toolgate.serviceHost" . | quote }}]
          {{- if $many }}
          # Requests still come until every proxy has heard that the pod is going.
          lifecycle:
            preStop: {sleep: {seconds: 5}}
          {{- end }}
          ports:
            - {name: http, containerPort: 8080}
          env:
            - name: TOOLGATE_PUBLIC_URL
              value: {{ required "publicURL must say where people reach the server" .Values.publicURL | quote }}
            {{- if $many }}
            # Named, so that a pod without it does not start on SQLite.
            - name: TOOLGATE_DATABASE
              valueFrom:
                secretKeyRef: {name: {{ .Values.secret | quote }}, key: TOOLGATE_DATABASE}
            {{- end }}
          {{- with .Values.secret }}
          envFrom:
            - secretRef: {name: {{ . | quote }}}
          {{- end }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            {{- if $userNamespace }}
            procMount: Unmasked
            {{- end }}
            {{- if .Values.seccompProfile }}
            appArmorProfile: {type: Unconfined}
            {{- end }}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          resources: {{ toJson .Values.resources }}
          volumeMounts:
            - {name: data, mountPath: /var/lib/toolgate}
            - {name: config, mountPath: /etc/xdg/toolgate, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            - {name: tmp, mountPath: /var/tmp}
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: {{ .Values.storage.existingClaim | default .Release.Name | quote }}}
        - name: config
          configMap: {name: {{ .Release.Name | quote }}}
        - name: tmp
          emptyDir: {}
{{- if $many }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "toolgate.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "toolgate.selector" . | nindent 6 }}
{{- end }}

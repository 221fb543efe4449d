# The image built from the Dockerfile, with its tag.
image: ""
imagePullSecrets: []
# Where people reach the server, such as https://tools.example.com.
publicURL: ""

# A Secret whose keys become variables: TOOLGATE_DATABASE, TOOLGATE_SECRET_KEY,
# TOOLGATE_OIDC_CLIENT_SECRET, and those that mcpServers name.
secret: ""
# More than one needs TOOLGATE_DATABASE and TOOLGATE_SECRET_KEY in the Secret, and a ReadWriteMany volume.
replicas: 1

# settings.yaml and mcp.json. The server reloads them.
settings: {}
mcpServers: {}

storage:
  size: 50Gi
  className: ""
  accessMode: ReadWriteOnce
  existingClaim: ""

# deploy/seccomp.json, as a path under the kubelet's seccomp folder on each node.
# With "", the runtime's defaults apply. They usually forbid the sandbox, and the server then offers no shell.
seccompProfile: toolgate.json
# true or false: whether the pod gets the user namespace and the unmasked /proc that the sandbox needs.
# By default it gets them along with a seccompProfile.
userNamespace:

ingress:
  enabled: false
  className: nginx
  tlsSecret: ""
  # With several replicas, this adds the annotations by which ingress-nginx keeps a user on one.
  # Another controller must do that in its own way.
  affinity: true
  # Any controller must pass streams on unbuffered.
  annotations:
    nginx.ingress.kubernetes.io/proxy-buffering: "off"
    nginx.ingress.kubernetes.io/proxy-read-timeout: "86400"
    nginx.ingress.kubernetes.io/proxy-body-size: 16m

# The ingress asks the Service by its full name which user a token belongs to.
clusterDomain: cluster.local

# A Secret with an admin's token under the key "token". Naming one makes a ServiceMonitor.
metricsTokenSecret: ""

# Users' commands count against these too.
resources:
  requests: {cpu: 500m, memory: 1Gi}
  limits: {memory: 8Gi}
nodeSelector: {}
tolerations: []

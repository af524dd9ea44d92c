# Needs a Secret named fahao, and your own image. See docs/deploy.md.
apiVersion: v1
kind: ConfigMap
metadata:
  name: fahao
data:
  fahao.toml: |
    http = "0.0.0.0:7070"
    resp = "0.0.0.0:7071"
    grpc = "0.0.0.0:7072"
    data_dir = "/var/lib/fahao"
    # Long enough for the pod to leave every Service and ingress.
    drain_delay = "10s"
    log_format = "json"

    [tokens.app]
    secret_env = "APP_TOKEN"
    allow = ["issue"]

    [tokens.monitor]
    secret_env = "MONITOR_TOKEN"
    allow = ["monitor"]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: fahao
spec:
  replicas: 3
  serviceName: fahao-nodes
  # Nodes are equals: none waits for another to be ready.
  podManagementPolicy: Parallel
  minReadySeconds: 5
  selector:
    matchLabels: {app.kubernetes.io/name: fahao}
  template:
    metadata:
      labels: {app.kubernetes.io/name: fahao}
    spec:
      automountServiceAccountToken: false
      # A Service named fahao would otherwise add FAHAO_* variables.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: fahao}
      containers:
        - name: fahao
          image: fahao:local
          args: [serve, --config, /etc/fahao/fahao.toml]
          envFrom:
            - secretRef: {name: fahao}
          env:
            - name: FAHAO_ADVERTISE
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
            # The default is a thread for each of the host's cores.
            - name: FAHAO_THREADS
              value: "2"
          ports:
            - {name: http, containerPort: 7070}
            - {name: resp, containerPort: 7071}
            - {name: grpc, containerPort: 7072}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 1
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            failureThreshold: 2
          # Never /readyz: a restart during an outage of the store throws away the node's reserve.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
          resources:
            requests: {cpu: 500m, memory: 128Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/fahao, readOnly: true}
            - {name: data, mountPath: /var/lib/fahao}
      volumes:
        - name: config
          configMap: {name: fahao}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 1Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: fahao
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: fahao}
---
apiVersion: v1
kind: Service
metadata:
  name: fahao
spec:
  selector: {app.kubernetes.io/name: fahao}
  ports:
    - {name: http, port: 7070, targetPort: http}
    - {name: resp, port: 7071, targetPort: resp, appProtocol: tcp}
    - {name: grpc, port: 7072, targetPort: grpc}
---
# Every pod, ready or not, for Prometheus and for operators.
apiVersion: v1
kind: Service
metadata:
  name: fahao-nodes
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: fahao}
  ports:
    - {name: http, port: 7070, targetPort: http}
    # Nodes reach each other here, and a mesh must not parse what they say.
    - {name: resp, port: 7071, targetPort: resp, appProtocol: tcp}

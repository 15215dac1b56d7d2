# Two replicas of the image that Containerfile builds. Set the image and MODEL_SHA256, then:
#   kubectl create secret generic engine-keys --from-file=keys
#   kubectl apply -f kubernetes.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: engine
spec:
  replicas: 2
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels: { app: engine }
  template:
    metadata:
      labels: { app: engine }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 80
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        runAsGroup: 65534
        fsGroup: 65534
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app: engine }
      containers:
        - name: engine
          image: registry.internal/engine:1
          env:
            - { name: MODEL_SHA256, value: "the SHA-256 that engine pack printed" }
          args:
            - serve
            - --host=0.0.0.0
            - --require-sandbox
            - --model-sha256=$(MODEL_SHA256)
            - --api-key-file=/secrets/keys
            - --ctx-size=8192
            - --drain-timeout=60
          ports:
            - { name: http, containerPort: 11434 }
          # The engine takes its threads and its memory budget from these.
          resources:
            limits: { cpu: "4", memory: 8Gi }
          # /health is 503 until the model is loaded, and / is 200 as soon as the port is open.
          readinessProbe:
            httpGet: { path: /health, port: http }
            periodSeconds: 2
          livenessProbe:
            httpGet: { path: /, port: http }
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 9
          # Time for the Service to stop sending requests. It needs Kubernetes 1.30.
          lifecycle:
            preStop:
              sleep: { seconds: 5 }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: keys, mountPath: /secrets, readOnly: true }
      volumes:
        - name: keys
          secret: { secretName: engine-keys, defaultMode: 0440 }
---
apiVersion: v1
kind: Service
metadata:
  name: engine
spec:
  selector: { app: engine }
  ports:
    - { name: http, port: 11434, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: engine
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: engine }
---
# Nothing goes out, not even DNS.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: engine
spec:
  podSelector:
    matchLabels: { app: engine }
  policyTypes: [Egress]

apiVersion: apps/v1
kind: Deployment
metadata:
  name: phylostream-monitor
spec:
  replicas: 2 # each holds the whole index, for searches
  selector:
    matchLabels: {app.kubernetes.io/component: monitor}
  template:
    metadata:
      labels: {app.kubernetes.io/component: monitor}
    spec:
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/component: monitor}
      containers:
        - name: phylostream
          args: [monitor]
          resources:
            requests: {cpu: 500m, memory: 2Gi}
            limits: {memory: 4Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: phylostream-monitor
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/component: monitor}
---
apiVersion: v1
kind: Service
metadata:
  name: phylostream
spec:
  selector: {app.kubernetes.io/component: monitor}
  ports:
    - {name: http, port: 80, targetPort: http}

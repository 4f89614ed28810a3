apiVersion: apps/v1
kind: Deployment
metadata:
  name: phylostream-detector
spec:
  replicas: 2 # one works and one is its spare; each holds the whole index
  selector:
    matchLabels: {app.kubernetes.io/component: detector}
  template:
    metadata:
      labels: {app.kubernetes.io/component: detector}
    spec:
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/component: detector}
      containers:
        - name: phylostream
          args: [worker, detector]
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 4Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: phylostream-detector
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/component: detector}

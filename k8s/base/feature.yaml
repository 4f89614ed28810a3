apiVersion: apps/v1
kind: Deployment
metadata:
  name: phylostream-feature
spec:
  replicas: 2 # useful up to the number of partitions of the images topic
  selector:
    matchLabels: {app.kubernetes.io/component: feature}
  template:
    metadata:
      labels: {app.kubernetes.io/component: feature}
    spec:
      containers:
        - name: phylostream
          args: [worker, feature]
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 3Gi}

apiVersion: apps/v1
kind: Deployment
metadata:
  name: phylostream-phylogeny
spec:
  replicas: 2 # useful up to the number of partitions of the matches topic
  selector:
    matchLabels: {app.kubernetes.io/component: phylogeny}
  template:
    metadata:
      labels: {app.kubernetes.io/component: phylogeny}
    spec:
      containers:
        - name: phylostream
          args: [worker, phylogeny]
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 3Gi}

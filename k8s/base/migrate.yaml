apiVersion: batch/v1
kind: Job
metadata:
  name: phylostream-migrate
spec:
  ttlSecondsAfterFinished: 300 # a Job cannot be changed, so it makes way for the next release's
  template:
    metadata:
      labels: {app.kubernetes.io/component: migrate}
    spec:
      restartPolicy: OnFailure
      containers:
        - name: phylostream
          args: [migrate]
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 512Mi}

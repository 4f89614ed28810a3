# What every pod has. The kind and name are placeholders: kustomization.yaml says what this is applied to.
apiVersion: apps/v1
kind: Deployment
metadata: {name: every}
spec:
  template:
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # or the Service would set PHYLOSTREAM_PORT to a URL
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: phylostream
          image: phylostream
          envFrom:
            - configMapRef: {name: phylostream}
            - secretRef: {name: phylostream}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: scratch
          emptyDir: {sizeLimit: 256Mi}

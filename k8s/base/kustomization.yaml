# Phylostream on a cluster that already has Kafka, PostgreSQL and S3. See docs/deploying.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - migrate.yaml
  - feature.yaml
  - detector.yaml
  - phylogeny.yaml
  - monitor.yaml

labels:
  - pairs: {app.kubernetes.io/name: phylostream}
    includeSelectors: true

images:
  - name: phylostream
    newTag: 0.2.0

configMapGenerator:
  - name: phylostream
    envs: [settings.env]

patches:
  - path: common-pod.yaml
    target: {kind: Deployment|Job}
  - path: common-server.yaml
    target: {kind: Deployment}

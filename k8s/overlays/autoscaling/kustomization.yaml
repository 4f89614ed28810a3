# Scale the feature and phylogeny workers by their consumer groups' lag. The cluster needs KEDA.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - ../../base
  - scalers.yaml

patches:
  - target: {kind: Deployment, name: phylostream-(feature|phylogeny)}
    patch: |
      - {op: remove, path: /spec/replicas}

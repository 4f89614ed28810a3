apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: phylostream-feature
spec:
  scaleTargetRef: {name: phylostream-feature}
  minReplicaCount: 1
  maxReplicaCount: 8 # the topic's partitions
  triggers:
    - type: kafka
      metadata:
        bootstrapServersFromEnv: PHYLOSTREAM_BROKER
        topic: phylostream.images
        consumerGroup: phylostream.feature
        lagThreshold: "200" # for each worker; offsets are committed every few seconds, so some lag is normal
        offsetResetPolicy: earliest
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: phylostream-phylogeny
spec:
  scaleTargetRef: {name: phylostream-phylogeny}
  minReplicaCount: 1
  maxReplicaCount: 8 # the topic's partitions
  triggers:
    - type: kafka
      metadata:
        bootstrapServersFromEnv: PHYLOSTREAM_BROKER
        topic: phylostream.matches
        consumerGroup: phylostream.phylogeny
        lagThreshold: "200" # for each worker; offsets are committed every few seconds, so some lag is normal
        offsetResetPolicy: earliest

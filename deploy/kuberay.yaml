# cluster.yaml for KubeRay 1.6 or later. docs/cluster.md has the steps.
# Change the image, and the node selectors to your cluster's labels for spot and on-demand nodes.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: tare
spec:
  rayVersion: 2.61.0
  authOptions: {mode: token}
  enableInTreeAutoscaling: true
  autoscalerOptions: {version: v2, idleTimeoutSeconds: 300}
  headGroupSpec:
    serviceType: ClusterIP
    rayStartParams:
      dashboard-host: 127.0.0.1  # Only `kubectl port-forward` reaches it.
      disable-usage-stats: "true"
    template:
      spec:
        restartPolicy: Never
        containers:
          - name: ray-head
            image: &image CHANGE/tare
            # AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and perhaps AWS_ENDPOINT_URL, for --out s3://BUCKET/NAME.
            envFrom: [{secretRef: {name: tare-storage, optional: true}}]
            env:
              # What the groups below can give, so that Tare plans for GPUs while none has started.
              - name: TARE_NODE_TYPES
                value: |
                  head: {max_workers: 1, resources: {CPU: 8}}
                  gpu-spot: {max_workers: 4, resources: {CPU: 7, GPU: 1}}
                  gpu-on-demand: {max_workers: 2, resources: {CPU: 44, GPU: 4}}
            resources:
              limits: {cpu: "8", memory: 32Gi}
  workerGroupSpecs:
    - groupName: gpu-spot
      replicas: 0
      minReplicas: 0
      maxReplicas: 4
      rayStartParams: {}
      template:
        spec:
          restartPolicy: Never
          nodeSelector: {karpenter.sh/capacity-type: spot}
          tolerations: &gpu [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
          containers:
            - name: ray-worker
              image: *image
              resources:
                limits: {cpu: "7", memory: 56Gi, nvidia.com/gpu: 1}
    - groupName: gpu-on-demand
      replicas: 0
      minReplicas: 0
      maxReplicas: 2
      rayStartParams: {}
      template:
        spec:
          restartPolicy: Never
          nodeSelector: {karpenter.sh/capacity-type: on-demand}
          tolerations: *gpu
          containers:
            - name: ray-worker
              image: *image
              resources:
                limits: {cpu: "44", memory: 340Gi, nvidia.com/gpu: 4}

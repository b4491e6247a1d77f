# One study, shared among the pods of an indexed job.
#
#   kubectl apply -f examples/clusters/kubernetes.yaml
#
# Name your image, and a volume claim that holds the study and its data and that all pods can write (ReadWriteMany).
apiVersion: batch/v1
kind: Job
metadata:
  name: ablate
spec:
  completionMode: Indexed
  completions: 4 # the same as in --shard below
  parallelism: 4
  backoffLimit: 8 # a pod that is evicted starts again, and goes on from its checkpoints
  podFailurePolicy:
    rules:
      - action: FailJob # a mistake in the study would only recur
        onExitCodes: {operator: In, values: [2]}
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: ablate
          image: REGISTRY/IMAGE # has ablate in its PATH, and the XLA plugin for the nodes' hardware
          command: [ablate, run, study.yaml, --out, results, --shard, auto/4]
          workingDir: /study
          volumeMounts:
            - {name: study, mountPath: /study}
          # resources: {limits: {nvidia.com/gpu: 1}}
      volumes:
        - name: study
          persistentVolumeClaim: {claimName: study}

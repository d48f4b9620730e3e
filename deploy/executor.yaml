# A pod template for executors. NCCL wants more shared memory than a pod's 64 MiB.
apiVersion: v1
kind: Pod
spec:
  containers:
    - name: executor
      volumeMounts:
        - {name: shm, mountPath: /dev/shm}
  volumes:
    - name: shm
      emptyDir: {medium: Memory, sizeLimit: 1Gi}

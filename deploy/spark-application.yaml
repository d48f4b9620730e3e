# A job for the Kubernetes Spark operator. It has not been run. The operator's executor.gpu sets only
# the pod's limit, which Spark does not see, so sparkConf asks for the GPUs. The volume needs the
# operator's webhook. Without GPUs, leave out sparkConf and the volume.
apiVersion: sparkoperator.k8s.io/v1beta2
kind: SparkApplication
metadata: {name: training}
spec:
  type: Java
  mode: cluster
  sparkVersion: 4.0.1
  image: your-image
  mainClass: your.Job
  mainApplicationFile: local:///opt/job/your-job.jar
  sparkConf:
    spark.executor.resource.gpu.amount: "1"
    spark.executor.resource.gpu.vendor: nvidia.com
    spark.executor.resource.gpu.discoveryScript: /opt/gradring/find-gpus.sh
    spark.task.resource.gpu.amount: "1"
  volumes:
    - {name: shm, emptyDir: {medium: Memory, sizeLimit: 1Gi}}
  driver: {serviceAccount: spark}
  executor:
    instances: 2
    memory: 8g
    memoryOverhead: 4g
    volumeMounts:
      - {name: shm, mountPath: /dev/shm}

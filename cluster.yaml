# An autoscaling cluster on AWS, for Ray's launcher. docs/cluster.md has the steps.
# Set the ImageId marked CHANGE, and the region if you like.
cluster_name: tare
max_workers: 6
idle_timeout_minutes: 5
upscaling_speed: 2.0

provider:
  type: aws
  region: us-west-2
  cache_stopped_nodes: false
  # Ray's default security group lets in SSH alone, so the dashboard is reached through `ray dashboard`.

auth:
  ssh_user: ubuntu

docker:
  image: rayproject/ray:2.61.0-py312-gpu
  container_name: ray
  run_options: [--ulimit nofile=65536:65536]

head_node_type: head
available_node_types:
  # The driver runs here, and is the only one to touch run folders. No model runs on its CPUs while GPUs can be had.
  head:
    max_workers: 0
    resources: {CPU: 8}
    node_config:
      InstanceType: m6i.2xlarge
      ImageId: &image ami-CHANGE  # An Ubuntu Deep Learning Base AMI of your region: it has Docker and NVIDIA's driver.
      # Ray's own role for a head may read and write S3. That is the shared storage: --out s3://BUCKET/NAME.
      BlockDeviceMappings: &disk
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 400, VolumeType: gp3}}
  # For scoring and sampling. Losing one costs a batch.
  gpu_spot:
    min_workers: 0
    max_workers: 4
    resources: {CPU: 8, GPU: 1}
    node_config:
      InstanceType: g6e.2xlarge
      ImageId: *image
      BlockDeviceMappings: *disk
      InstanceMarketOptions: {MarketType: spot}
  # For training, and for models that need several GPUs.
  gpu_on_demand:
    min_workers: 0
    max_workers: 2
    resources: {CPU: 48, GPU: 4}
    node_config:
      InstanceType: g6e.12xlarge
      ImageId: *image
      BlockDeviceMappings: *disk

file_mounts:
  ~/tare-wheel: ./dist  # From `pip wheel --no-deps -w dist .`.
  ~/.ray/auth_token: ~/.ray/auth_token  # From `ray get-auth-token --generate`.

cluster_synced_files: []

setup_commands:
  - pip install "$(ls ~/tare-wheel/tare_rlhf-*.whl | tail -n 1)[vllm,qlora,benchmarks]"

head_start_ray_commands:
  - ray stop
  - >-
    RAY_AUTH_MODE=token RAY_enable_autoscaler_v2=1 ray start --head --port=6379 --disable-usage-stats
    --dashboard-host=127.0.0.1 --autoscaling-config=~/ray_bootstrap_config.yaml

worker_start_ray_commands:
  - ray stop
  - RAY_AUTH_MODE=token ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats

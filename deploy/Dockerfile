# The image for deploy/kuberay.yaml. From the repository's root, after `pip wheel --no-deps -w dist .`:
#   docker build -f deploy/Dockerfile -t REGISTRY/tare dist
FROM rayproject/ray:2.61.0-py312-gpu
COPY tare_rlhf-*.whl /tmp/
RUN pip install --no-cache-dir "$(ls /tmp/tare_rlhf-*.whl | tail -n 1)[vllm,qlora,benchmarks]"
ENV RAY_USAGE_STATS_ENABLED=0

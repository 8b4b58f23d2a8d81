# docs/operations.md lists the Secrets to create first. Then: kubectl apply -k deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deployment.yaml
  - service.yaml
  - disruption-budget.yaml
images:
  # No image is published. Build deploy/Dockerfile, push it, and name it here.
  - name: tenure
    newName: tenure
    newTag: latest
configMapGenerator:
  # Every flag of tenure serve has a variable. A change here rolls the pods.
  - name: tenure
    literals:
      - TENURE_REDIS=redis://redis:6379
      - TENURE_LOG_FORMAT=json
      # That Redis needs appendfsync always. For a service that is durable by itself, see docs/redis.md.
      # - TENURE_ACKS=store

apiVersion: v1
kind: Service
metadata:
  name: tenure
  labels:
    app.kubernetes.io/name: tenure
spec:
  # Headless: callers learn every pod from DNS, and balance and fail over by themselves.
  clusterIP: None
  # Callers check health themselves. If DNS dropped every pod while Redis failed over, they would come back late.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: tenure
  ports:
    - name: grpc
      port: 7400
      targetPort: grpc
    - name: admin
      port: 7401
      targetPort: admin

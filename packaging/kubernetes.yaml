# One replica that serves the model in the claim `models`, and keeps its records in a claim of its own.
# This file has not been tried on a cluster. Push the image to your registry, and make the tokens:
#
#     kubectl create secret generic graphtap \
#       --from-literal=graphtap.token="$(openssl rand -hex 16)" \
#       --from-literal=graphtap.dashboard-token="$(openssl rand -hex 16)"
apiVersion: v1
kind: Service
metadata: {name: graphtap}
spec:
  selector: {app: graphtap}
  ports: [{name: grpc, port: 8500}, {name: http, port: 8501}]
---
# A StatefulSet gives each replica its own records, since a run has one writer.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: graphtap}
spec:
  serviceName: graphtap
  selector:
    matchLabels: {app: graphtap}
  template:
    metadata:
      labels: {app: graphtap}
    spec:
      # A stop takes at most shutdown_timeout, which is 30 s, and 11 s more.
      terminationGracePeriodSeconds: 45
      securityContext: {runAsNonRoot: true, fsGroup: 65532, fsGroupChangePolicy: OnRootMismatch}
      containers:
        - name: graphtap
          image: registry.example/graphtap:0.1.0
          args: [--model, model=/models/model, --logdir, /logs, --listen, ":8501",
                 --grpc-listen, ":8500", --retention-max-bytes, 8GiB]
          ports: [{name: grpc, containerPort: 8500}, {name: http, containerPort: 8501}]
          resources:
            limits: {cpu: "2", memory: 4Gi}
          securityContext: {readOnlyRootFilesystem: true, allowPrivilegeEscalation: false}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          volumeMounts:
            - {name: models, mountPath: /models, readOnly: true}
            - {name: logs, mountPath: /logs}
            - {name: tokens, mountPath: /run/secrets, readOnly: true}
      volumes:
        - {name: models, persistentVolumeClaim: {claimName: models, readOnly: true}}
        - {name: tokens, secret: {secretName: graphtap}}
  volumeClaimTemplates:
    - metadata: {name: logs}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}

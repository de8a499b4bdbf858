# Metrics and pages for the stored results. It restarts until the job has made its folder.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: sourcesieve
spec:
  selector:
    matchLabels: {app: sourcesieve}
  template:
    metadata:
      labels: {app: sourcesieve}
    spec:
      securityContext: {runAsNonRoot: true, runAsUser: 9999, fsGroup: 9999}
      containers:
        - name: serve
          image: sourcesieve
          args: [serve, /shared/results, "--listen=0.0.0.0:9750"]
          ports:
            - {name: http, containerPort: 9750}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            initialDelaySeconds: 15
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 10
          resources:
            requests: {cpu: 250m, memory: 1Gi}
          volumeMounts:
            - {name: shared, mountPath: /shared, readOnly: true}
      volumes:
        - name: shared
          persistentVolumeClaim: {claimName: sourcesieve}
---
apiVersion: v1
kind: Service
metadata:
  name: sourcesieve
spec:
  selector: {app: sourcesieve}
  ports:
    - {name: http, port: 9750}

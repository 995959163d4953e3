# One address, for the console, for grpcurl and for a load balancer.
apiVersion: v1
kind: Service
metadata:
  {{- include "detent.metadata" (list . "") | nindent 2 }}
    app.kubernetes.io/component: node
  annotations: {{ toJson .Values.service.annotations }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "detent.nodeLabels" . | nindent 4 }}
  ports:
    - name: grpc
      port: 7070
      targetPort: grpc
      appProtocol: {{ .Values.tls.enabled | ternary "tls" "grpc" }}
    - name: http
      port: 7071
      targetPort: http
      appProtocol: {{ .Values.tls.enabled | ternary "https" "http" }}
---
# Every ready node's address, for the client libraries, which choose and change nodes themselves.
apiVersion: v1
kind: Service
metadata:
  {{- include "detent.metadata" (list . "-headless") | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "detent.nodeLabels" . | nindent 4 }}
  ports:
    - name: grpc
      port: 7070
      targetPort: grpc
      appProtocol: {{ .Values.tls.enabled | ternary "tls" "grpc" }}

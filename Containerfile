# The image holds the release archive and nothing else, so building it needs no registry:
#
#     scripts/release dist
#     buildah build --format docker -f Containerfile -t graphtap dist
#
# docs/install.md says how to run it. Without `--format docker`, the health check is left out.

FROM scratch AS archive
ADD graphtap-*-linux-*.tar.gz /

FROM scratch
COPY --from=archive /graphtap-*/ /opt/graphtap/
COPY --from=archive /graphtap-*/share/graphtap/image/ /
COPY --from=archive --chown=65532:65532 /graphtap-*/share/graphtap/image-writable/ /

# The secrets graphtap.token and graphtap.dashboard-token are taken from CREDENTIALS_DIRECTORY.
ENV PATH=/opt/graphtap/bin CREDENTIALS_DIRECTORY=/run/secrets
# As in TensorFlow Serving's image, these say what to serve unless the arguments do. The records go to
# `logs` in the working directory.
ENV MODEL_BASE_PATH=/models MODEL_NAME=model GRAPHTAP_IMAGE=1
WORKDIR /
USER 65532:65532
VOLUME ["/models", "/logs"]
EXPOSE 8500 8501
HEALTHCHECK --start-period=5m CMD ["graphtap", "status", "--check", "--logdir", "/logs"]
ENTRYPOINT ["graphtapd"]

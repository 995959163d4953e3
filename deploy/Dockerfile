# From the top of the checkout:  docker build -f deploy/Dockerfile -t detent:0.3.0 .
# To use the result of ./dev package instead of compiling, add:  --build-context packages=build/packages

FROM debian:bookworm-slim AS build
COPY . /detent
RUN /detent/dev package

FROM scratch AS packages
COPY --from=build /detent/build/packages/*.deb /

FROM debian:bookworm-slim
RUN --mount=type=bind,from=packages,target=/packages \
    apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
      ca-certificates /packages/detent_*.deb \
 && apt-get clean \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 65532 --user-group --no-create-home --home-dir /nonexistent \
      --shell /usr/sbin/nologin detent
USER 65532:65532
# On these addresses a node starts only with TLS and authentication, or with --insecure.
ENV DETENT_LISTEN=0.0.0.0:7070 DETENT_HTTP_LISTEN=0.0.0.0:7071
EXPOSE 7070 7071
ENTRYPOINT ["detentd"]

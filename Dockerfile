ARG BUILD_IMAGE=docker.io/library/golang:1.27
ARG BASE_IMAGE=docker.io/library/debian:stable-slim

FROM ${BUILD_IMAGE} AS build
WORKDIR /src
COPY . .
ARG VERSION=dev
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X main.release=${VERSION}" -o /toolgate ./cmd/toolgate \
    && go run ./packaging/notices linux "$(go env GOARCH)" /THIRD_PARTY_NOTICES

FROM ${BASE_IMAGE}
# Users' shells see the programs of this image. Add your own in one that starts FROM it.
RUN apt-get update \
    && apt-get install -y --no-install-recommends bash ca-certificates curl git tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --home-dir /var/lib/toolgate --no-create-home toolgate \
    && install -d -o toolgate -g toolgate -m 0700 /var/lib/toolgate
COPY --from=build /toolgate /usr/local/bin/toolgate
COPY --from=build /THIRD_PARTY_NOTICES /usr/share/doc/toolgate/THIRD_PARTY_NOTICES
ENV HOME=/var/lib/toolgate TOOLGATE_STATE_DIR=/var/lib/toolgate/state XDG_CONFIG_HOME=/etc/xdg
USER 10001:10001
VOLUME /var/lib/toolgate
EXPOSE 8080
ENTRYPOINT ["tini", "--", "toolgate"]
CMD ["serve", "--team", "--http", "0.0.0.0:8080"]

ARG GO_IMAGE=golang:1.26-bookworm
ARG BASE_IMAGE=debian:bookworm-slim

FROM ${GO_IMAGE} AS build
# A static Linux binary under dist/, to use instead of compiling one.
ARG SQ_BINARY=
ENV CGO_ENABLED=0
WORKDIR /src
COPY go.mod go.sum ./
RUN [ -n "$SQ_BINARY" ] || go mod download
COPY . .
RUN if [ -n "$SQ_BINARY" ]; then install "$SQ_BINARY" /sq; else go build -trimpath -o /sq ./cmd/sq; fi

FROM ${BASE_IMAGE}
RUN packages="ca-certificates curl git git-lfs openssh-client tini" \
    && if ! dpkg --status $packages >/dev/null 2>&1; then \
        apt-get update \
        && apt-get install --yes --no-install-recommends $packages \
        && rm -rf /var/lib/apt/lists/*; \
    fi \
    && useradd --uid 10001 --user-group --home-dir /data --no-create-home sq \
    && install -d -o sq -g sq /data
USER 10001:10001
ENV HOME=/data SQ_CONFIG=/etc/sq/sq.yaml
WORKDIR /data
EXPOSE 7070
# tini reaps the processes that builds and git leave behind.
ENTRYPOINT ["tini", "--", "sq"]
CMD ["serve", "--listen", ":7070", "--data-dir", "/data"]
COPY --from=build /sq /usr/local/bin/sq

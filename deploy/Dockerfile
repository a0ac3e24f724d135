# One image for every role. From the repository's root:
#
#   docker build --file deploy/Dockerfile --tag drover .
#
# In an unpacked release, add `--build-arg BINARY=package` to take its binary. A worker's container needs the options
# that docs/operations.md lists under "The jail in a container".
ARG BINARY=source

FROM rust:1.100-slim-trixie AS source
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/src/target \
    cargo build --locked --release && cp target/release/drover /drover

FROM scratch AS package
COPY drover /drover

# hadolint ignore=DL3006
FROM ${BINARY} AS binary

FROM debian:trixie-slim
# Full Chromium, for `engine: chrome`, `headed` and extensions; more fonts; and programs for sessions' shells.
ARG EXTRAS="chromium fonts-noto-cjk fonts-noto-color-emoji jq python3"
# No versions are pinned: each build should get Debian's latest Chromium.
# hadolint ignore=DL3008,SC2086
RUN apt-get update \
    && apt-get install --yes --no-install-recommends \
        bubblewrap ca-certificates chromium-headless-shell curl fontconfig fonts-liberation tini ${EXTRAS} \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --no-log-init --uid 10001 --user-group --home-dir /var/lib/drover drover \
    && install --directory --owner drover --group drover --mode 700 /var/lib/drover
COPY --from=binary /drover /usr/local/bin/drover

USER 10001:10001
ENV DROVER_LISTEN=0.0.0.0:7070 DROVER_SCRATCH=/var/lib/drover/scratch DROVER_LOG_FORMAT=json
EXPOSE 7070
HEALTHCHECK --interval=10s --start-period=30s CMD ["curl", "--fail", "--silent", "--noproxy", "*", "http://127.0.0.1:7070/readyz"]
# tini reaps orphans, and passes SIGTERM to Drover alone, whose browsers must live until their sessions have moved.
ENTRYPOINT ["tini", "--", "drover"]
CMD ["--help"]

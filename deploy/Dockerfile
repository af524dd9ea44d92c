# From the repository's root: docker build -f deploy/Dockerfile -t fahao .
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked -p fahao-cli && mkdir /data

FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /src/target/release/fahao /usr/local/bin/fahao
COPY --from=build --chown=65532:65532 /data /var/lib/fahao
# No store is set: containers that each fell back on a private one would issue the same IDs.
ENV FAHAO_DATA_DIR=/var/lib/fahao FAHAO_HTTP=0.0.0.0:7070 FAHAO_RESP=0.0.0.0:7071 FAHAO_GRPC=0.0.0.0:7072
USER 65532:65532
VOLUME /var/lib/fahao
EXPOSE 7070 7071 7072
ENTRYPOINT ["/usr/local/bin/fahao"]
CMD ["serve"]

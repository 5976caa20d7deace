# docker build -t rowmark .
# docker run -v "$PWD:/data" --user "$(id -u)" -e ROWMARK_SECRET rowmark sql "SHOW TABLES"
FROM rust:1.95-bookworm AS build
COPY . /source
RUN cargo install --locked --path /source/crates/cli --root /installed

FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /installed/bin/rowmark /usr/local/bin/rowmark
WORKDIR /data
ENTRYPOINT ["rowmark"]

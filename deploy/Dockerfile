# From the repository's root: docker build -f deploy/Dockerfile -t tenure .
FROM golang:1.26 AS build
# The image's Go may be older than the one that go.mod names.
ENV GOTOOLCHAIN=auto CGO_ENABLED=0
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN go build -trimpath -o /tenure ./cmd/tenure

FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /tenure /usr/local/bin/tenure
USER 65532:65532
ENV TENURE_LISTEN=:7400 TENURE_ADMIN_LISTEN=:7401
EXPOSE 7400 7401
ENTRYPOINT ["/usr/local/bin/tenure"]
CMD ["serve"]

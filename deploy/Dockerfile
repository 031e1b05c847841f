# From the repository's root: docker build -f deploy/Dockerfile -t ortgo .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
ARG VERSION
RUN CGO_ENABLED=0 GOOS=linux GOARCH="$TARGETARCH" go build -tags nocuda -trimpath \
    -ldflags "-s -w -X github.com/ortgo/ortgo/internal/version.release=$VERSION" -o /out/ortgo ./cmd/ortgo

FROM scratch
COPY --from=build /out/ortgo /ortgo
COPY LICENSE /LICENSE
# Numbers, since Kubernetes cannot tell that a named user is not root.
USER 65532:65532
EXPOSE 8080 9000
ENTRYPOINT ["/ortgo"]
CMD ["serve", "/mnt/models", "--http=:8080", "--grpc=:9000", "--log-format=json"]

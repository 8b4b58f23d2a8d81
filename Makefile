# Tools are pinned here, not in go.mod, so that importers of the SDK never see them.
# The first three must be versions that conda-forge has.
BUF           := github.com/bufbuild/buf/cmd/buf@v1.66.0
GOLANGCI_LINT := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.12.2
GRPCURL       := github.com/fullstorydev/grpcurl/cmd/grpcurl@v1.9.3
PLUGINS       := google.golang.org/protobuf/cmd/protoc-gen-go@v1.36.12 \
                 google.golang.org/grpc/cmd/protoc-gen-go-grpc@v1.6.2

BIN := $(CURDIR)/.tools/bin

# Arguments for go test, as in: make test ARGS='-run Fence ./lockmgr'
ARGS := ./...

.PHONY: test test-sdks faults bench lint generate check-generated prebuilt-tools

test:
	@scripts/install-tools.sh $(GRPCURL)
	@scripts/test.sh $(ARGS)

# The Python and TypeScript SDKs, which need micromamba and Node.js. Once they are set up, make test uses them too.
test-sdks:
	go build -o bin/tenure ./cmd/tenure
	TENURE_BINARY=bin/tenure sdk/python/run test
	TENURE_BINARY=bin/tenure sdk/typescript/run test

# The fault suite alone, with its figures. LONG=1 is the long run, of at least 1,000,000 calls and 200 faults.
faults:
	TENURE_FAULTS_LONG=$(LONG) TENURE_FAULTS_SEED=$(SEED) go test -count=1 -v -parallel 4 -timeout 0 ./tests/faults

# About eight minutes, on a quiet machine. BENCH takes flags, as in: make bench BENCH='-only spread -runs 1'
# REDIS names a Redis program, in place of the one that is installed into .tools.
bench:
	$(if $(REDIS),,@scripts/install-redis.sh redis)
	go build -o bin/tenure ./cmd/tenure
	go test -C bench .
	go run -C bench . -redis $(or $(REDIS),../.tools/redis/bin/redis-server) $(BENCH)

lint:
	@scripts/install-tools.sh $(GOLANGCI_LINT) $(BUF)
	go vet ./...
	.tools/bin/golangci-lint run
	go vet -C bench ./...
	cd bench && ../.tools/bin/golangci-lint run
	.tools/bin/buf lint
	.tools/bin/buf format --diff --exit-code

generate:
	@scripts/install-tools.sh $(BUF) $(PLUGINS)
	PATH="$(BIN):$$PATH" .tools/bin/buf generate

check-generated:
	@scripts/install-tools.sh $(BUF) $(PLUGINS)
	@PATH="$(BIN):$$PATH" scripts/check-generated.sh

# Saves the other targets from building the large tools. It needs micromamba.
prebuilt-tools:
	@scripts/install-tools.sh --prebuilt $(BUF) $(GOLANGCI_LINT) $(GRPCURL)

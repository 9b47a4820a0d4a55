BIN := $(CURDIR)/.bin
export PATH := $(BIN):$(PATH)
MODULES := $(patsubst %/go.mod,%,$(wildcard ./go.mod ./example/go.mod ./test/e2e/go.mod))

# The race detector needs a C compiler, which a machine with only Go may lack. It
# skips the inside of SQLite, which is translated C and most of the tests' time. It
# must see the Go driver: the linker may take sync.Map's code from there for the
# whole program, and every use of a sync.Map would then look like a race.
RACE := $(if $(filter 1,$(shell go env CGO_ENABLED)),-race -gcflags='modernc.org/...=-race=false -d=checkptr=0' -gcflags=modernc.org/sqlite=-d=checkptr=0)

.PHONY: dist check-install check-alerts build test compile-tests test-sql sweep fuzz bench chaos e2e lint generate check-generated

build:
	go build -o sq ./cmd/sq

test:
	@test -n "$$SQ_TEST_MYSQL" || echo "Tests on MySQL are skipped; set SQ_TEST_MYSQL=mysql://user:password@host:3306/ to run them."
	@# The scenarios take longest, so they start first.
	go test $(RACE) -vet=off -timeout 20m ./test/scenario ./...
	@# The examples run as processes, which neither the race detector nor the test cache sees.
	cd example && CGO_ENABLED=0 go test -vet=off -count=1 .

# Fills Go's cache with all that "test" compiles.
compile-tests:
	go list $(RACE) -export -deps -test ./... >/dev/null

# The tests that matter most on a second kind of database server.
test-sql:
	go test $(RACE) -vet=off ./platform/database ./platform/messagequeue/sqlqueue ./platform/nodes ./platform/consumergate ./submitqueue/extension/storage/sqlstore ./services/internal/backup
	go test $(RACE) -vet=off ./test/scenario -run 'EveryRelease/.*/mysql'

# Every point, or those that POINTS matches. With SWEEP_TIME, a sample of them under
# a new seed. See docs/reliability.md.
sweep:
	@test -n "$$SQ_TEST_MYSQL" || echo "The sweep on MySQL is skipped; set SQ_TEST_MYSQL to run it."
	cd test/sweep && go test -vet=off -count=1 -timeout 0 \
		-stories '$(STORIES)' -points '$(or $(POINTS),.)' -for $(or $(SWEEP_TIME),0) $(if $(SEED)$(SWEEP_TIME),-seed $(or $(SEED),0))

# Each fuzz target in turn. Go keeps an input that fails under the package's testdata.
# Unbounded, the shrinking of one new input would use up a short run.
FUZZ_TIME ?= 10s
fuzz:
	@grep -rEo --include='*_test.go' '^func Fuzz\w+' platform submitqueue | while IFS=': ' read -r file _ target; do \
		echo "$$target"; \
		go test -vet=off -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZ_TIME) -fuzzminimizetime 20x $(FUZZ_FLAGS) ./$$(dirname $$file) || exit 1; \
	done

# BENCH holds flags, such as BENCH='-rows one,idle'. See docs/performance.md.
bench: build
	go run ./test/bench $(BENCH)

# SQ names a binary to use instead of building one. See docs/reliability.md.
CHAOS_TIME ?= 30m
chaos: $(if $(SQ),,build)
	go run ./test/chaos -sq $(or $(SQ),./sq) -duration $(CHAOS_TIME) -seed $(or $(SEED),0)

# The containers get a binary built here, where the compiler's cache is.
e2e:
	CGO_ENABLED=0 GOOS=linux go build -o dist/sq ./cmd/sq
	cd test/e2e && SQ_BINARY=dist/sq go test -vet=off -count=1 -timeout 20m ./...

VERSION ?= $(shell git describe --tags --match 'v[0-9]*' --always --dirty 2>/dev/null || echo devel)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64

dist:
	go run ./internal/dist dist '$(VERSION)' $(PLATFORMS)

check-install:
	test/install/check

check-alerts:
	promtool test rules deploy/monitoring/alerts_test.yml

lint: $(BIN)/golangci-lint
	for module in $(MODULES); do (cd $$module && golangci-lint run) || exit 1; done

# One digest of the protos, the code made from them, and the generators' settings and versions.
API_DIGEST = { git ls-files --cached --others --exclude-standard api '*.pb.go' ':!api/generated.sum' | LC_ALL=C sort | xargs cat; grep -E '^..BIN./(buf|protoc-gen.*): +TOOL :=' Makefile; } | git hash-object --stdin

# This needs no generator, since buf takes minutes to compile. The tests check the docs' tables.
check-generated:
	@test "$$($(API_DIGEST))" = "$$(cat api/generated.sum)" || { echo 'api/ has changed since it was generated; run make generate' && exit 1; }

generate: $(BIN)/buf $(BIN)/protoc-gen-go $(BIN)/protoc-gen-go-grpc $(BIN)/protoc-gen-grpc-gateway
	cd api && buf format --write && buf lint && buf generate
	$(API_DIGEST) >api/generated.sum
	go test -vet=off ./submitqueue/metrics -run TestTheDocsTablesAreCurrent -update

$(BIN)/buf:                     TOOL := github.com/bufbuild/buf/cmd/buf@v1.75.0
$(BIN)/golangci-lint:           TOOL := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
$(BIN)/protoc-gen-go:           TOOL := google.golang.org/protobuf/cmd/protoc-gen-go@v1.36.12
$(BIN)/protoc-gen-go-grpc:      TOOL := google.golang.org/grpc/cmd/protoc-gen-go-grpc@v1.6.2
$(BIN)/protoc-gen-grpc-gateway: TOOL := github.com/grpc-ecosystem/grpc-gateway/v2/protoc-gen-grpc-gateway@v2.34.0
# buf takes far longer to optimise than to run.
$(BIN)/buf: TOOL_FLAGS := -gcflags='github.com/...=-N -l -dwarf=false'
$(BIN)/%:
	GOBIN=$(BIN) go install -ldflags=-w $(TOOL_FLAGS) $(TOOL)

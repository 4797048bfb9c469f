TOOLS := $(or $(TAP_TOOLS_DIR),$(HOME)/.cache/tap-mysql)

# One set of build settings, the wheel's, so that the tests and the linters share a build cache with it.
export CGO_ENABLED := 0
export GOFLAGS := -trimpath -buildvcs=false

.PHONY: build test race race-quick lint demo demo-postgres soak bench dist clean

build:
	go build -o bin/ ./cmd/...

# Go cannot see that a result depends on a server or on the built binary, so none is cached. lint runs go vet.
TEST := go test -count=1 -vet=off -parallel 8

test:
	$(TEST) -timeout 30m $(TESTFLAGS) ./...

race race-quick: CGO_ENABLED := 1

# The concurrent packages that need neither Vitess nor a cloud's SDK, which take minutes to compile again for the race detector.
race-quick:
	$(TEST) -race $(TESTFLAGS) ./internal/progress ./internal/spool ./internal/runner

# The other packages that start or share goroutines, and then both programs under the tests that stress them.
race: race-quick
	$(TEST) -race $(TESTFLAGS) ./internal/emit ./internal/scan ./internal/throttle ./streams ./internal/health ./internal/loader/... \
		./internal/verify ./internal/lake
	$(TEST) -race $(TESTFLAGS) ./internal/source -run 'Tunnel|BadNetwork|EndTheConnection|Clock'
	TAP_TEST_RACE=1 $(TEST) $(TESTFLAGS) ./tests -timeout 0 \
		-run 'TestEachMethod|TestLogEncodedOn|TestPageThatWas|TestChaos|TestFollow|TestParallel|PlannedAgain|FailedMember|NewTable|TestRunnerUnderFollow|TestLagUnder|TestLakeChaos|TestScopeAll|TestRandomCascades/mariadb'
	TAP_TEST_RACE=1 $(TEST) $(TESTFLAGS) ./tests/targetpg -run 'TestManyStreams|TestStateWaits|TestBatchFiles|TestJobs'

lint:
	scripts/lint

demo: build
	scripts/install-tools mysql-8.4
	PATH="$(CURDIR)/bin:$(TOOLS)/mysql-8.4/bin:$$PATH" demo/run

demo-postgres: build
	scripts/install-tools mysql-8.4 postgres
	PATH="$(CURDIR)/bin:$(TOOLS)/mysql-8.4/bin:$(TOOLS)/postgres/bin:$$PATH" demo/postgres

soak:
	TAP_NEWER_MARIADB=1 go test -count=1 -parallel 4 ./tests -run 'TestEachMethod|TestFollow|TestSwitch|Type' -timeout 0
	TAP_SOAK_KILLS=500 go test -count=1 -v ./tests -run TestChaos -timeout 0
	TAP_ALL_FLAVORS=1 go test -count=1 -parallel 4 ./tests -run 'Renamed|ListOfFiles|UncleanStop|NamesOtherTransactions|Upkeep|Optimize' -timeout 0
	TAP_ALL_FLAVORS=1 TAP_CASCADE_SEEDS=50 go test -count=1 -parallel 4 ./tests -run 'Cascade|EmptyPartition|StandIns' -timeout 0
	TAP_ALL_FLAVORS=1 go test -count=1 ./internal/cascade
	MASK_SEEDS=200 go test -count=1 -parallel 4 ./tests -run TestNoMaskedValueGetsOut -timeout 0
	TAP_BOOKMARK_SEEDS=1000 go test -count=1 -parallel 4 ./tests -run TestTwoBookmarks -timeout 0
	TAP_REPLAN_SEEDS=100 go test -count=1 -parallel 4 ./tests -run TestTablesComeAndGo -timeout 0
	ALTER_SEEDS=400 go test -count=1 -v ./tests -run '^TestAlters$$' -timeout 0
	TAP_SOAK_ROUNDS=100 go test -count=1 -v ./tests -run 'TestLoaderChaos|TestTenantChaos|TestLakeChaos' -timeout 0
	TAP_DESTINATION_ROUNDS=100 TAP_RUNNER_KILLS=300 go test -count=1 -v ./tests -run 'TestDestinationChaos|TestKilledRun' -timeout 0
	TAP_SOAK_ROUNDS=30 TAP_DAGSTER=1 go test -count=1 ./tests -run 'TestSplitChaos|TestDagster' -timeout 0
	TAP_ALL_STORES=1 go test -count=1 ./internal/cloud ./tests -run 'TestStores|TestFilesInBuckets' -timeout 0
	TAP_SOAK_HISTORIES=200 go test -count=1 ./tests/targetpg -run TestHistories -timeout 0

# BENCH picks some, by the names in docs/performance.md.
bench:
	go test ./bench -run '^$$' -bench '$(or $(BENCH),.)' -benchtime 1x -timeout 0

dist:
	scripts/dist

clean:
	rm -rf bin dist

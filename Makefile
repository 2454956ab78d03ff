# A thin layer over CMake; docs/development.md describes the targets.
PREFIX ?= /usr/local
# Debian's own, which sees Debian's pytest.
PYTHON ?= /usr/bin/python3
# PACKAGES=no leaves the system's packages to you.
PACKAGES ?= yes

need = $(if $(filter no,$(PACKAGES)),true,scripts/install-packages build $1)
configure = cmake -S . -B $1 -G Ninja --no-warn-unused-cli $2 >/dev/null
compile = $(call configure,$1,$2) && cmake --build $1
unit_tests = G_SLICE=always-malloc ctest --test-dir $1 --output-on-failure --no-tests=error --timeout 300 -j $$(nproc)
# Two files at a time, whatever the machine: more would starve the tests that sample several busy threads.
e2e_tests = HOTLENS=$1/hotlens $(PYTHON) -B -m pytest -q -n 2 --dist loadfile tests/e2e

.PHONY: all demo arm64 test test-tools test-native test-sanitized test-guest test-page page-tools lint fuzz bench install package clean
.NOTPARALLEL:
.SILENT:

all:
	$(call need)
	$(call compile,build,-DHOTLENS_TESTS=OFF)

demo: all
	$(call need,demo)
	cmake --build build --target word_count
	XDG_CACHE_HOME="$(CURDIR)/build/cache" build/hotlens -o build/demo.data -- build/word_count

arm64:
	$(call need,cross)
	$(call compile,build/arm64,--toolchain cmake/arm64.cmake)

test: test-native test-page test-sanitized test-guest

test-tools:
	$(call need,test cross)
	$(if $(filter no,$(PACKAGES)),true,scripts/get-peers perf sve-blas >/dev/null)

test-native: test-tools
	$(call compile,build,-DHOTLENS_TESTS=ON)
	$(call unit_tests,build)
	$(call e2e_tests,build) -m 'not guest'

test-sanitized: test-tools
	$(call compile,build/sanitized,-DHOTLENS_TESTS=ON -DHOTLENS_SANITIZE=ON)
	$(call unit_tests,build/sanitized)
	$(call e2e_tests,build/sanitized) -m 'not guest'

test-guest: test-tools all arm64
	$(call e2e_tests,build) -m guest

page-tools:
	$(call need,page)
	[ web/node_modules -nt web/package-lock.json ] || npm ci --prefix web --ignore-scripts --no-audit --no-fund --loglevel=error

test-page: test-tools page-tools
	$(call compile,build)
	PYTHON=$(PYTHON) node --test-reporter=spec web/tests/all.mjs

lint: page-tools
	$(call need,test lint)
	$(call configure,build/lint,-DHOTLENS_TESTS=ON)
	scripts/lint build/lint

fuzz: all
	$(call need,test fuzz)
	PYTHON=$(PYTHON) scripts/fuzz

bench: all page-tools
	$(call need,bench)
	peers=$$(scripts/get-peers perf samply valgrind tracy) && PATH="$$peers:$$PATH" $(PYTHON) -B -m bench $(ONLY)

install: all
	cmake --install build --prefix "$(PREFIX)"

package: all
	$(call need,package)
	cmake --build build --target package

clean:
	rm -rf build web/node_modules

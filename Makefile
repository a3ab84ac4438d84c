# A thin layer over CMake. For another configuration:
#   make test BUILD=build-sanitize CMAKE_FLAGS=-DGRAM_SANITIZE=ON
BUILD ?= build
PREFIX ?= /usr/local
JOBS ?= $(shell nproc)
MAKEFLAGS += --no-print-directory

# $(call configure,JOB) installs the packages that JOB needs, then runs CMake.
configure = tools/install-packages $(1) && \
	cmake -S . -B $(BUILD) --log-level=WARNING $(CMAKE_FLAGS) >/dev/null
compile = cmake --build $(BUILD) --parallel $(JOBS) --target

.PHONY: build run test test-threads test-pip install deb dist bench docs lint clean

build:
	@$(call configure,build)
	@$(compile) gram

run: build
	$(BUILD)/gram scripts/digits.dml

test:
	@$(call configure,test)
	@$(compile) all python_environment
	ctest --test-dir $(BUILD) --parallel $(JOBS) --output-on-failure --no-tests=error $(CTEST_FLAGS)

# The cases that run on workers, under ThreadSanitizer.
test-threads: BUILD = build-threads
test-threads: CMAKE_FLAGS += -DGRAM_SANITIZE_THREADS=ON
test-threads:
	@$(call configure,test)
	@$(compile) gram
	tests/conformance/run.py '$(BUILD)/gram --threads 3' tests/language/parallel tests/language/parfor
	tests/random_programs/differential.py $(BUILD)/gram --kind loops --count 8

test-pip:
	@tools/install-packages test
	python3 tests/installation/test_pip.py

# DESTDIR is honoured too.
install:
	@$(call configure,build)
	@$(compile) installable
	cmake --install $(BUILD) --strip --prefix '$(patsubst ~/%,$(HOME)/%,$(PREFIX))' >/dev/null

deb:
	@$(call configure,test)
	@$(compile) installable
	cpack --config $(BUILD)/CPackConfig.cmake -B $(BUILD)/deb
	@mkdir -p dist && mv $(BUILD)/deb/*.deb dist/ && du -h dist/*.deb

dist:
	@$(call configure,test)
	@$(compile) dist

# PEERS may name a Python that has NumPy, SciPy, PyTorch and JAX; otherwise one is set up.
bench:
	@$(call configure,bench)
	@$(compile) gram dgemm
	bench/compare.py $(if $(PEERS),--python $(PEERS)) $(BUILD)/gram $(WORKLOADS)

docs:
	@$(call configure,build)
	@$(compile) builtins_page library_page
	$(BUILD)/tools/builtins_page >docs/builtins.md
	$(BUILD)/tools/library_page builtin >docs/library-reference.md
	$(BUILD)/tools/library_page nn >docs/nn-reference.md
	tools/speed_chart.py >docs/speed.svg

lint:
	@$(call configure,lint)
	tools/lint $(BUILD)

clean:
	rm -rf $(BUILD) dist

# make run             runs the example, such as with ARGS="--input photo.jpg --output soft.png" or ARGS=--window
# make test            runs every test
# make check           is CI: the tests, the lints, the builds for other platforms and the API check
# make install         installs the C library, the glshare program and the drop-in layer in PREFIX
# make wheel           puts the Python package in target/wheels
# make bench           puts every benchmark's results in target/bench
#
# docs/testing.md describes the other targets, and each script that they call.

CARGO ?= cargo
PREFIX ?= /usr/local
PROFILE = release
# How many parts of `test` and `check` run at a time.
JOBS = 2

TARGET := $(abspath $(or $(CARGO_TARGET_DIR),target))
BUILT := $(abspath $(TARGET)/$(CARGO_BUILD_TARGET))
VENV := $(TARGET)/venv
MATURIN := "$(VENV)/bin/maturin" build --interpreter "$(VENV)/bin/python"

export CARGO
export GLSHARE_TEST_PREFIX := $(TARGET)/prefix
# This keeps cargo from looking for make's job server, so that it uses every core whatever JOBS is.
export CARGO_MAKEFLAGS :=
MAKEFLAGS += --no-print-directory

# Each build for the tests selects the whole workspace and names a test. Cargo then turns on the same features every
# time, and so compiles each crate once.
BUILD_dev := --workspace --test installed
BUILD_release := --release --package glshare --package glshare-c --package glshare-shim --features glshare/cli

# ---- Running and installing

.PHONY: run install wheel bench

# This is a dev build, so that `make test` can reuse most of it. The window toolkit is compiled only for --window.
# The library is not optimised, because this example spends its time in its own kernel.
run:
	@scripts/setup run
	$(CARGO) run --package glshare-examples --example surface_ping_pong --no-default-features \
		--config profile.dev.package.glshare.opt-level=0 $(if $(findstring --window,$(ARGS)),--features window) -- $(ARGS)

install:
	$(if $(BUILD_$(PROFILE)),,$(error PROFILE is "$(PROFILE)": set it to release or dev))
	$(if $(PREFIX),,$(error PREFIX is empty: set it to a folder))
	@scripts/setup install
	$(CARGO) build $(BUILD_$(PROFILE)) --lib --bin glshare
	scripts/install "$(BUILT)/$(PROFILE:dev=debug)" "$(DESTDIR)$(PREFIX)"

# Zig's linker makes the wheel for an older glibc than this machine's. It is a large download, which the tests do not need.
# It would bring an unwinder of its own, which crashes when Python ends a daemon thread at exit, so libgcc's is named.
wheel: $(VENV)/installed
	"$(VENV)/bin/pip" install --quiet --disable-pip-version-check ziglang==0.17.1
	rm -rf "$(TARGET)/wheels"
	PATH="$(VENV)/bin:$$PATH" $(MATURIN) --release --zig --compatibility manylinux_2_28 --out "$(TARGET)/wheels" \
		-- -C link-arg="$$(cc -print-file-name=libgcc_s.so.1)"

bench: wheel
	$(MAKE) install PROFILE=release DESTDIR= PREFIX="$(TARGET)/bench-prefix"
	scripts/bench "$(TARGET)/bench" "$(TARGET)/bench-prefix" "$(TARGET)"/wheels/*.whl

# ---- Tests

# Each of these repeats the conformance suite on the test driver, with another kind of GL or of semaphore.
CONFIGURATIONS := test-glx test-compat test-gles test-gl33 test-gles30 test-binary-semaphores
# The parts start in this order, so the longest come first.
TESTS := test-driver test-windows test-plain $(CONFIGURATIONS) test-python test-python-driver test-opencl test-dma-buf \
	test-android test-cmake
ifeq ($(GLSHARE_REQUIRE_GPU),1)
TESTS := test-plain test-python
endif

.PHONY: test check test-configurations test-faults $(TESTS)

# The builds run first, and are not repeated for the parts. The parts go on after a failure, and each command's output
# is printed in one piece. Kernels' faults come last, because they can make GL hang in every later process.
test: PARTS = $(TESTS)
check: PARTS = $(TESTS) lint cross api-check
test check: test-build driver test-prefix
	$(MAKE) --jobs=$(JOBS) --keep-going --output-sync=line $(addprefix --assume-old=,$^) $(PARTS); \
		status=$$?; $(MAKE) test-faults && exit $$status

# The tests get a display of their own. Without -noreset it would restart, and refuse clients, between them.
# Each shell looks for a free number from its own id on, so that two which start together do not pick the same.
ON_DISPLAY := env -u WAYLAND_DISPLAY xvfb-run --server-num=$$((100 + $$$$ % 900)) --auto-servernum \
	--server-args="-screen 0 1280x1024x24 -noreset"
# The test driver sits on Mesa, whatever other GL is installed.
ON_DRIVER := env LD_LIBRARY_PATH="$(TARGET)/driver" __GLX_VENDOR_LIBRARY_NAME=mesa \
	__EGL_VENDOR_LIBRARY_FILENAMES=/usr/share/glvnd/egl_vendor.d/50_mesa.json
CARGO_TEST := $(CARGO) test --workspace
# What happens when a peer dies or sends nonsense does not depend on the kind of GL.
CONFORMANCE := $(CARGO_TEST) --test conformance -- --quiet --skip peers::processes --skip peers::impostor
IMPORT := scripts/with-dma-buf $(CARGO_TEST) --test import -- --quiet
PYTEST := "$(VENV)/bin/pytest" --quiet bindings/python/tests

test-plain: test-prefix
	$(ON_DISPLAY) $(CARGO_TEST) -- --skip handoff::faults

test-faults: packages
	$(ON_DISPLAY) $(CARGO_TEST) --test conformance -- handoff::faults

# The test driver changes nothing for OpenCL or the host, so test-plain covers those.
test-driver: driver test-prefix
	$(ON_DISPLAY) $(ON_DRIVER) $(CARGO_TEST) -- --skip opencl --skip ::host::staged

# test-driver covers the default, which is the core profile under EGL. OpenCL is repeated only where its own code
# differs: under GLX, and where GL cannot map a buffer persistently.
test-configurations: $(CONFIGURATIONS)
$(CONFIGURATIONS): driver

test-glx:
	$(ON_DISPLAY) $(ON_DRIVER) GLSHARE_TEST_GL=glx $(CONFORMANCE)

test-compat test-gles:
	$(ON_DRIVER) GLSHARE_TEST_GL=$(@:test-%=%) $(CONFORMANCE) --skip opencl

test-gl33:
	$(ON_DRIVER) GLSHARE_TEST_GL=egl MESA_GL_VERSION_OVERRIDE=3.3 GLSHARE_TEST_DRIVER=few-extensions \
		$(CONFORMANCE) --skip opencl

# Mesa's GLES 3.0 does not report its GPU's UUID, so it has no external route.
test-gles30:
	$(ON_DRIVER) GLSHARE_TEST_GL=gles MESA_GLES_VERSION_OVERRIDE=3.0 GLSHARE_TEST_ROUTES=registered,staged $(CONFORMANCE)

test-binary-semaphores:
	$(ON_DRIVER) GLSHARE_TEST_GL=egl GLSHARE_TEST_DRIVER=binary-semaphores \
		$(CONFORMANCE) --skip opencl --skip ::host::staged

test-python: test-wheel
	$(ON_DISPLAY) $(PYTEST)
	cd "$(TARGET)/test-wheel" && "$(VENV)/bin/stubtest" glshare._glshare

test-python-driver: driver test-wheel
	$(ON_DISPLAY) $(ON_DRIVER) $(PYTEST) -k cuda

# PoCL shares nothing with GL, so a layer stands in for each of OpenCL's sharing extensions in turn.
ON_OPENCL := $(ON_DRIVER) OPENCL_LAYERS="$(TARGET)/opencl/libOpenCL-on-driver.so"

test-opencl: driver
	tests/android/install "$(TARGET)/opencl"
	$(ON_OPENCL) GLSHARE_TEST_ANDROID=opaque-fd $(CONFORMANCE) opencl::external
	$(ON_OPENCL) GLSHARE_TEST_ANDROID=gl-sharing,intel $(CONFORMANCE) opencl::registered
	$(ON_OPENCL) GLSHARE_TEST_ANDROID=gl-event $(CONFORMANCE) opencl::registered
	$(ON_OPENCL) GLSHARE_TEST_ANDROID=opaque-fd,gl-sharing $(CONFORMANCE) opencl::contexts::

# The other parts use the system's Mesa, which on Debian 12 cannot import a dma-buf.
test-dma-buf: driver mesa
	$(ON_DRIVER) GLSHARE_TEST_GL=egl $(IMPORT)
	$(ON_DRIVER) GLSHARE_TEST_GL=gles $(IMPORT) --skip opencl

test-android: mesa test-prefix
	tests/android/install "$(TARGET)/android"
	LD_LIBRARY_PATH="$(TARGET)/android" OPENCL_LAYERS=libOpenCL-layer.so \
		scripts/with-dma-buf $(CARGO_TEST) --test android -- --quiet
	LD_LIBRARY_PATH="$(TARGET)/android" $(CARGO_TEST) --test installed -- a_hardware_buffer

# CMake's call of cargo is given the tests' own selection of packages, so it finds everything built.
ON_OWN_BUILD := -DGLSHARE_CARGO_PROFILE=dev -DGLSHARE_CARGO_TARGET_DIR="$(TARGET)" \
	-DGLSHARE_CARGO_OPTIONS="$(subst $() ,;,$(BUILD_dev))"

test-cmake: packages
	for way in FetchContent add_subdirectory; do \
		rm -rf "$(TARGET)/cmake" && \
		cmake -S bindings/c/tests/consumer -B "$(TARGET)/cmake" -DWAY=$$way $(ON_OWN_BUILD) >/dev/null && \
		MAKEFLAGS= cmake --build "$(TARGET)/cmake" >/dev/null && \
		ctest --test-dir "$(TARGET)/cmake" --output-on-failure --no-tests=error || exit; \
	done

test-windows: test-build
	@scripts/setup windows
	$(ON_DISPLAY) tests/windows/run

# ---- What the tests need

.PHONY: packages test-build driver mesa test-prefix test-wheel

packages:
	@scripts/setup test tools

test-build: packages
	$(CARGO) build --workspace --lib --bins --examples --tests

driver: packages
	$(CARGO) build $(BUILD_dev) --lib
	tests/driver/install "$(TARGET)/driver" "$(BUILT)/debug/libglshare_test_driver.so"

# This unpacks a newer Mesa once, before the two parts that use it start.
mesa: packages
	scripts/with-dma-buf true

test-prefix: packages
	rm -rf "$(TARGET)/prefix"
	$(MAKE) install PROFILE=dev DESTDIR= PREFIX="$(TARGET)/prefix"

test-wheel: packages $(VENV)/installed
	rm -rf "$(TARGET)/test-wheel"
	REAL_CARGO="$(CARGO)" CARGO="$(CURDIR)/scripts/cargo-for-maturin" WORKSPACE_BUILD="$(BUILD_dev) --lib" \
		$(MATURIN) --quiet --profile dev --auditwheel skip --compression-method stored --out "$(TARGET)/test-wheel"
	"$(VENV)/bin/pip" install --quiet --disable-pip-version-check --no-index --force-reinstall "$(TARGET)"/test-wheel/*.whl

$(VENV)/installed: scripts/requirements.txt
	@scripts/setup tools
	python3 -m venv "$(VENV)"
	"$(VENV)/bin/pip" install --quiet --disable-pip-version-check --requirement $<
	touch "$@"

# ---- Lints and the API record

.PHONY: lint lint-rust lint-python cross api api-check

FEATURES := $(shell sed -n '/^\[features\]/,/^\[/s/^\([a-z0-9_-]*\) = .*/\1/p' Cargo.toml)
RUFF_OPTIONS := --no-cache --config scripts/ruff.toml

lint: lint-rust lint-python

lint-rust:
	$(CARGO) fmt --all --check
	$(CARGO) clippy --workspace --all-targets --all-features -- -D warnings
	$(CARGO) clippy --package glshare-examples --examples --no-default-features -- -D warnings
	for feature in "" $(filter-out default,$(FEATURES)); do \
		$(CARGO) clippy --package glshare --lib --no-default-features --features "$$feature" -- -D warnings || exit; \
	done
	RUSTDOCFLAGS="-D warnings" $(CARGO) doc --workspace --all-features --no-deps

lint-python: $(VENV)/installed
	"$(VENV)/bin/python" scripts/build_ptx.py --check
	"$(VENV)/bin/ruff" check $(RUFF_OPTIONS) .
	"$(VENV)/bin/ruff" format $(RUFF_OPTIONS) --check .
	"$(VENV)/bin/mypy" --strict --cache-dir "$(TARGET)/mypy" scripts bindings/python/glshare

# test-windows builds for Windows.
cross:
	scripts/cross-check aarch64-unknown-linux-gnu aarch64-linux-android

api api-check: test-prefix $(VENV)/installed
	RUSTDOC="$(CURDIR)/scripts/api/unstable-rustdoc" $(CARGO) rustdoc --package glshare --lib --features cli,import \
		-- -Z unstable-options --output-format json
	"$(VENV)/bin/python" scripts/api/record.py $(if $(filter api-check,$@),--check) \
		"$(TARGET)/doc/glshare.json" "$(TARGET)/prefix/bin/glshare"

# ---- Checks that are not in CI

.PHONY: valgrind release-check test-starter gpu-bundle gpu-bundle-python

# Memcheck follows the tests' own children, such as the C programs, and any report in a log is a failure.
VALGRIND := valgrind --quiet --leak-check=full --show-leak-kinds=definite --keep-debuginfo=yes --num-callers=40 \
	--suppressions=$(CURDIR)/scripts/valgrind.supp --log-file=$(TARGET)/valgrind/%p.log \
	--trace-children=yes --trace-children-skip=/usr/*,/bin/*
# These cases run for too long under it, leak on purpose, or need seccomp. The last one sets a limit by the number
# of open descriptors, which would include Valgrind's.
NOT_UNDER_VALGRIND := soak:: ten_thousand forgotten_draft any_schedule caches:: package:: running_out_of_descriptors
# Valgrind 3.19 cannot decode one of the AVX instructions that PoCL would emit.
WITHOUT_AVX = $(if $(filter x86_64,$(shell uname -m)),POCL_KERNELLIB_NAME=sse2 POCL_LLVM_CPU_NAME=x86-64)

valgrind: driver test-prefix
	rm -rf "$(TARGET)/valgrind" && mkdir "$(TARGET)/valgrind"
	$(ON_DRIVER) $(WITHOUT_AVX) $(CARGO) test --workspace --no-fail-fast \
		--config 'target."cfg(unix)".runner="$(VALGRIND)"' \
		--test conformance --test import --test installed -- $(addprefix --skip ,$(NOT_UNDER_VALGRIND)) $(ARGS)
	! grep -r . "$(TARGET)/valgrind"

release-check: driver $(VENV)/installed
	scripts/release/check "$(TARGET)/driver" "$(VENV)/bin/maturin"

# This needs an NVIDIA GPU, nvcc, GLFW and a display.
test-starter:
	bindings/c/tests/starter/run

gpu-bundle: wheel
	@scripts/setup tools
	python3 scripts/gpu_bundle.py "$(TARGET)/gpu-bundle" "$(TARGET)"/wheels/*.whl

# This bundle has only the Python part, which needs no other release build.
gpu-bundle-python: wheel
	python3 scripts/gpu_bundle.py --python-only "$(TARGET)/gpu-bundle-python" "$(TARGET)"/wheels/*.whl

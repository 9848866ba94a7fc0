# `make run ARGS="--input photo.jpg --output soft.png"` runs the example; `make test` runs every test.
# `make install PREFIX=DIR` installs the C library, the `glshare` program and the drop-in layer.
# `make wheel` puts the Python package in target/wheels, and `make bench` every benchmark's results in target/bench.
# `make check` is CI: the tests, `lint`, `cross` and `api-check`. `make api` records a change to the public API.
# `make release-check` installs the last commit in each way that a user can.

CARGO ?= cargo
export CARGO
TARGET := $(abspath $(or $(CARGO_TARGET_DIR),target))
VENV := $(TARGET)/venv
PREFIX ?= /usr/local
PROFILE = release
# How many parts of `test` and `check` run at a time.
JOBS = 2
export GLSHARE_TEST_PREFIX := $(TARGET)/prefix

# What `install` builds. Naming a test turns on the features that `cargo test --workspace` has, so that the two share
# every compiled dependency.
BUILD_release := --release --package glshare --package glshare-c --package glshare-shim --features glshare/cli
BUILD_dev := --workspace --exclude glshare-test-driver --test installed

# The tests get a display of their own. Without -noreset it would restart, and refuse clients, between them.
# Each shell looks for a free number from its own id on, so that two which start together do not pick the same.
ON_DISPLAY := xvfb-run --server-num=$$((100 + $$$$ % 900)) --auto-servernum \
	--server-args="-screen 0 1280x1024x24 -noreset"
# The test driver sits on Mesa, whatever other GL is installed.
ON_DRIVER := env LD_LIBRARY_PATH="$(TARGET)/driver" __GLX_VENDOR_LIBRARY_NAME=mesa \
	__EGL_VENDOR_LIBRARY_FILENAMES=/usr/share/glvnd/egl_vendor.d/50_mesa.json
# Links to test programs. A run that needs only one goes without cargo, whose lock the lints hold.
PROGRAMS := $(TARGET)/test-programs
# A peer's death or nonsense does not depend on the kind of GL.
CONFORMANCE := "$(PROGRAMS)/conformance" --quiet --skip peers::processes --skip peers::impostor
IMPORT := "$(PROGRAMS)/import" --quiet
WITHOUT_OPENCL := --skip opencl
MATURIN := "$(VENV)/bin/maturin" build --interpreter "$(VENV)/bin/python"
PYTEST := "$(VENV)/bin/pytest" --quiet bindings/python/tests
RUFF_OPTIONS := --no-cache --config scripts/ruff.toml
FEATURES := $(shell sed -n '/^\[features\]/,/^\[/s/^\([a-z0-9_-]*\) = .*/\1/p' Cargo.toml)

# Parts start in this order: the longest first, and those that need cargo's lock apart from each other.
CHECKS := test-driver lint-rust test-glx test-compat test-gles test-plain cross test-gl33 test-gles30 test-python \
	test-python-driver api-check test-dma-buf test-binary-semaphores test-android lint-python
ifeq ($(GLSHARE_REQUIRE_GPU),1)
CHECKS := test-plain lint-rust test-python cross api-check lint-python
endif
BUILDS := driver test-prefix test-build
PARTS := $(CHECKS) $(BUILDS) test-wheel mesa $(VENV)/installed
$(PARTS): private SHELL := scripts/part
$(PARTS): private .SHELLFLAGS = $(if $(filter $@,$(BUILDS)),--live) $(@:$(VENV)/installed=venv)
# What has only to be downloaded comes first, to run beside the build.
FIRST := test-prefix $(VENV)/installed $(if $(filter test-dma-buf,$(CHECKS)),mesa driver)

.PHONY: run install test check lint wheel bench api release-check gpu-bundle gpu-bundle-python test-configurations valgrind
.PHONY: $(filter-out $(VENV)/installed,$(PARTS))

run:
	@scripts/setup run
	$(CARGO) run --release --example surface_ping_pong -- $(ARGS)

install:
	$(if $(BUILD_$(PROFILE)),,$(error PROFILE is "$(PROFILE)": set it to release or dev))
	$(if $(PREFIX),,$(error PREFIX is empty: set it to a folder))
	@scripts/setup install
	$(CARGO) build $(BUILD_$(PROFILE)) --lib --bin glshare
	scripts/install "$(TARGET)/$(CARGO_BUILD_TARGET)/$(PROFILE:dev=debug)" "$(DESTDIR)$(PREFIX)"

test-prefix:
	@scripts/setup test
	rm -rf "$(TARGET)/prefix"
	$(MAKE) --no-print-directory install PROFILE=dev DESTDIR= PREFIX="$(TARGET)/prefix"

test-build: test-prefix
	mkdir -p "$(PROGRAMS)"
	$(CARGO) test --workspace --no-run --message-format json-render-diagnostics >"$(PROGRAMS)/built.json"
	for name in conformance import android; do \
		program=$$(sed -n 's|.*"executable":"\([^"]*/deps/'$$name'-[0-9a-f]*\)".*|\1|p' "$(PROGRAMS)/built.json"); \
		ln -sf "$${program:?cargo built no test called $$name}" "$(PROGRAMS)/$$name" || exit; \
	done

test: GOALS = $(filter test-%,$(CHECKS))
check: GOALS = $(CHECKS) AFTER_BUILD=test-build
test check:
	@scripts/setup test tools
	@scripts/together $(MAKE) --jobs=$(JOBS) $(FIRST) $(GOALS)

# Started sooner, these would take cargo's lock from the build, which keeps every core busy by itself.
lint-rust cross api-check: | $(AFTER_BUILD)

test-plain: test-build
	$(ON_DISPLAY) $(CARGO) test --workspace

driver:
	@scripts/setup test
	tests/driver/install "$(TARGET)/driver"

# The test driver changes nothing for OpenCL or the host, which test-plain has run.
test-driver: driver test-build
	$(ON_DISPLAY) $(ON_DRIVER) $(CARGO) test --workspace -- $(WITHOUT_OPENCL) --skip ::host::staged

# The core profile under EGL is the default, which test-driver has run. OpenCL's own code depends only on the
# window system, and on whether GL can map a buffer persistently.
CONFIGURATIONS := test-glx test-compat test-gles test-gl33 test-gles30 test-binary-semaphores
test-configurations: $(CONFIGURATIONS)
$(CONFIGURATIONS): driver test-build

test-glx:
	$(ON_DISPLAY) $(ON_DRIVER) GLSHARE_TEST_GL=glx $(CONFORMANCE)

test-compat test-gles:
	$(ON_DRIVER) GLSHARE_TEST_GL=$(@:test-%=%) $(CONFORMANCE) $(WITHOUT_OPENCL)

test-gl33:
	$(ON_DRIVER) GLSHARE_TEST_GL=egl MESA_GL_VERSION_OVERRIDE=3.3 GLSHARE_TEST_DRIVER=few-extensions $(CONFORMANCE) \
		$(WITHOUT_OPENCL)

# Mesa's GLES 3.0 does not tell its GPU's UUID, so it has no external route.
test-gles30:
	$(ON_DRIVER) GLSHARE_TEST_GL=gles MESA_GLES_VERSION_OVERRIDE=3.0 GLSHARE_TEST_ROUTES=registered,staged $(CONFORMANCE)

test-binary-semaphores:
	$(ON_DRIVER) GLSHARE_TEST_GL=egl GLSHARE_TEST_DRIVER=binary-semaphores $(CONFORMANCE) $(WITHOUT_OPENCL) \
		--skip ::host::staged

# Unpacks it once, for the two parts that use it.
mesa:
	@scripts/setup test
	scripts/with-dma-buf true

# The runs above have had the system's own Mesa, which on Debian 12 imports no dma-buf.
test-dma-buf: driver mesa test-build
	$(ON_DRIVER) GLSHARE_TEST_GL=egl scripts/with-dma-buf $(IMPORT)
	$(ON_DRIVER) GLSHARE_TEST_GL=gles scripts/with-dma-buf $(IMPORT) $(WITHOUT_OPENCL)

test-android: mesa test-build
	tests/android/install "$(TARGET)/android"
	LD_LIBRARY_PATH="$(TARGET)/android" OPENCL_LAYERS=libOpenCL-layer.so \
		scripts/with-dma-buf "$(PROGRAMS)/android" --quiet

# Not in CI. Memcheck follows the tests' own children, such as the C programs, and any report in a log is a failure.
# It leaves out what runs for too long under it, what leaks on purpose, and a case that needs seccomp.
VALGRIND := valgrind --quiet --leak-check=full --show-leak-kinds=definite --keep-debuginfo=yes --num-callers=40 \
	--suppressions=$(CURDIR)/scripts/valgrind.supp --log-file=$(TARGET)/valgrind/%p.log \
	--trace-children=yes --trace-children-skip=/usr/*,/bin/*
NOT_UNDER_VALGRIND := soak:: ten_thousand forgotten_draft any_schedule caches:: package::
# Valgrind 3.19 cannot decode one of the AVX instructions that PoCL would emit.
WITHOUT_AVX = $(if $(filter x86_64,$(shell uname -m)),POCL_KERNELLIB_NAME=sse2 POCL_LLVM_CPU_NAME=x86-64)
valgrind: driver test-prefix
	rm -rf "$(TARGET)/valgrind" && mkdir "$(TARGET)/valgrind"
	$(ON_DRIVER) $(WITHOUT_AVX) $(CARGO) test --workspace --no-fail-fast \
		--config 'target."cfg(unix)".runner="$(VALGRIND)"' \
		--test conformance --test import --test installed -- $(addprefix --skip ,$(NOT_UNDER_VALGRIND)) $(ARGS)
	! grep -r . "$(TARGET)/valgrind"

# test-prefix has built the extension module, so maturin only packs it.
test-wheel: test-prefix $(VENV)/installed
	rm -rf "$(TARGET)/test-wheel"
	REAL_CARGO="$(CARGO)" CARGO="$(CURDIR)/scripts/cargo-for-maturin" WORKSPACE_BUILD="$(BUILD_dev) --lib" \
		$(MATURIN) --quiet --profile dev --auditwheel skip --compression-method stored --out "$(TARGET)/test-wheel"
	"$(VENV)/bin/pip" install --quiet --disable-pip-version-check --no-index --force-reinstall "$(TARGET)"/test-wheel/*.whl

test-python: test-wheel
	$(ON_DISPLAY) $(PYTEST)
	cd "$(TARGET)/test-wheel" && "$(VENV)/bin/stubtest" glshare._glshare

test-python-driver: driver test-wheel
	$(ON_DRIVER) $(PYTEST) -k cuda

wheel: $(VENV)/installed
	rm -rf "$(TARGET)/wheels"
	$(MATURIN) --release --out "$(TARGET)/wheels"

bench: wheel
	$(MAKE) --no-print-directory install PROFILE=release DESTDIR= PREFIX="$(TARGET)/bench-prefix"
	scripts/bench "$(TARGET)/bench" "$(TARGET)/bench-prefix" "$(TARGET)"/wheels/*.whl

lint: lint-rust lint-python

lint-rust:
	$(CARGO) fmt --all --check
	$(CARGO) clippy --workspace --all-targets --all-features -- -D warnings
	for feature in "" $(filter-out default,$(FEATURES)); do \
		$(CARGO) clippy --package glshare --lib --no-default-features --features "$$feature" -- -D warnings || exit; \
	done
	RUSTDOCFLAGS="-D warnings" $(CARGO) doc --workspace --all-features --no-deps

lint-python: $(VENV)/installed
	"$(VENV)/bin/python" scripts/build_ptx.py --check
	"$(VENV)/bin/ruff" check $(RUFF_OPTIONS) .
	"$(VENV)/bin/ruff" format $(RUFF_OPTIONS) --check .
	"$(VENV)/bin/mypy" --strict --cache-dir "$(TARGET)/mypy" scripts bindings/python/glshare

$(VENV)/installed: scripts/requirements.txt
	@scripts/setup tools
	python3 -m venv "$(VENV)"
	"$(VENV)/bin/pip" install --quiet --disable-pip-version-check --requirement $<
	touch "$@"

cross:
	scripts/cross-check x86_64-pc-windows-gnu aarch64-unknown-linux-gnu aarch64-linux-android

# cli's dependencies are those that lint-rust has checked already.
api api-check: test-prefix $(VENV)/installed
	RUSTDOC="$(CURDIR)/scripts/unstable-rustdoc" $(CARGO) rustdoc --package glshare --lib --features cli,import \
		-- -Z unstable-options --output-format json
	"$(VENV)/bin/python" scripts/api/record.py $(if $(filter api-check,$@),--check) \
		"$(TARGET)/doc/glshare.json" "$(TARGET)/prefix/bin/glshare"

release-check: driver $(VENV)/installed
	scripts/release/check "$(TARGET)/driver" "$(VENV)/bin/maturin"

gpu-bundle: wheel
	@scripts/setup tools
	python3 scripts/gpu_bundle.py "$(TARGET)/gpu-bundle" "$(TARGET)"/wheels/*.whl

# Only the Python part, which needs no other release build.
gpu-bundle-python: wheel
	python3 scripts/gpu_bundle.py --python-only "$(TARGET)/gpu-bundle-python" "$(TARGET)"/wheels/*.whl

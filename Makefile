# `make run ARGS="--input photo.jpg --output soft.png"` runs the example; `make test` runs every test.
# `make install PREFIX=DIR` installs the C library, the `glshare` program and the drop-in layer.
# `make wheel` puts the Python package in target/wheels.

CARGO ?= cargo
export CARGO
TARGET := $(abspath $(or $(CARGO_TARGET_DIR),target))
VENV := $(TARGET)/venv
PREFIX ?= /usr/local
PROFILE = release
export GLSHARE_TEST_PREFIX := $(TARGET)/prefix

# What `install` builds. Naming a test turns on the features that `cargo test --workspace` has, so that the two share
# every compiled dependency.
BUILD_release := --release --package glshare --package glshare-c --package glshare-shim --features glshare/cli
BUILD_dev := --workspace --exclude glshare-test-driver --test installed

# The tests get a display of their own. Without -noreset it would restart, and refuse clients, between them.
ON_DISPLAY := xvfb-run --auto-servernum --server-args="-screen 0 1280x1024x24 -noreset"
# The test driver sits on Mesa, whatever other GL is installed.
ON_DRIVER := env LD_LIBRARY_PATH="$(TARGET)/driver" __GLX_VENDOR_LIBRARY_NAME=mesa \
	__EGL_VENDOR_LIBRARY_FILENAMES=/usr/share/glvnd/egl_vendor.d/50_mesa.json
# A peer's death or nonsense does not depend on the kind of GL.
CONFORMANCE := $(CARGO) test --workspace --test conformance -- --quiet --skip peers::processes --skip peers::impostor
IMPORT := $(CARGO) test --workspace --test import -- --quiet
WITHOUT_OPENCL := --skip opencl
AFTER_GL33 := buffer_storage texture_storage direct_state_access copy_image clear_texture
MATURIN := "$(VENV)/bin/maturin" build --interpreter "$(VENV)/bin/python"
PYTEST := "$(VENV)/bin/pytest" --quiet bindings/python/tests
RUFF_OPTIONS := --no-cache --config scripts/ruff.toml
FEATURES = $(shell sed -n '/^\[features\]/,/^\[/s/^\([a-z0-9_-]*\) = .*/\1/p' Cargo.toml)

.PHONY: run install test-prefix test test-plain test-driver test-configurations test-dma-buf test-android
.PHONY: test-wheel test-python test-python-driver wheel driver lint cross gpu-bundle gpu-bundle-python
.NOTPARALLEL:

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

test: test-plain test-python
ifneq ($(GLSHARE_REQUIRE_GPU),1)
test: test-driver test-python-driver test-configurations test-dma-buf test-android
endif

test-plain: test-prefix
	$(ON_DISPLAY) $(CARGO) test --workspace

driver:
	@scripts/setup test
	tests/driver/install "$(TARGET)/driver"

# The test driver changes nothing for OpenCL or the host, which test-plain has run.
test-driver: driver test-prefix
	$(ON_DISPLAY) $(ON_DRIVER) $(CARGO) test --workspace -- $(WITHOUT_OPENCL) --skip ::host::staged

# The core profile under EGL is the default, which test-driver has run. OpenCL's own code depends only on the
# window system, and on whether GL can map a buffer persistently.
# Mesa's GLES 3.0 does not tell its GPU's UUID, so it has no external route.
test-configurations: driver
	$(ON_DRIVER) GLSHARE_TEST_GL=compat $(CONFORMANCE) $(WITHOUT_OPENCL)
	$(ON_DRIVER) GLSHARE_TEST_GL=gles $(CONFORMANCE) $(WITHOUT_OPENCL)
	$(ON_DISPLAY) $(ON_DRIVER) GLSHARE_TEST_GL=glx $(CONFORMANCE)
	$(ON_DRIVER) GLSHARE_TEST_GL=egl MESA_GL_VERSION_OVERRIDE=3.3 \
		MESA_EXTENSION_OVERRIDE="$(addprefix -GL_ARB_,$(AFTER_GL33))" $(CONFORMANCE) $(WITHOUT_OPENCL)
	$(ON_DRIVER) GLSHARE_TEST_GL=gles MESA_GLES_VERSION_OVERRIDE=3.0 GLSHARE_TEST_ROUTES=registered,staged $(CONFORMANCE)
	$(ON_DRIVER) GLSHARE_TEST_GL=egl GLSHARE_TEST_DRIVER=binary-semaphores $(CONFORMANCE) $(WITHOUT_OPENCL) \
		--skip ::host::staged

# The runs above have had the system's own Mesa, which on Debian 12 imports no dma-buf.
test-dma-buf: driver
	$(ON_DRIVER) GLSHARE_TEST_GL=egl scripts/with-dma-buf $(IMPORT)
	$(ON_DRIVER) GLSHARE_TEST_GL=gles scripts/with-dma-buf $(IMPORT) $(WITHOUT_OPENCL)

test-android:
	@scripts/setup test
	tests/android/install "$(TARGET)/android"
	LD_LIBRARY_PATH="$(TARGET)/android" OPENCL_LAYERS=libOpenCL-layer.so \
		scripts/with-dma-buf $(CARGO) test --workspace --test android -- --quiet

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

lint: $(VENV)/installed
	$(CARGO) fmt --all --check
	$(CARGO) clippy --workspace --all-targets --all-features -- -D warnings
	for feature in "" $(filter-out default,$(FEATURES)); do \
		$(CARGO) clippy --package glshare --lib --no-default-features --features "$$feature" -- -D warnings || exit; \
	done
	RUSTDOCFLAGS="-D warnings" $(CARGO) doc --workspace --all-features --no-deps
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

gpu-bundle: wheel
	@scripts/setup tools
	python3 scripts/gpu_bundle.py "$(TARGET)/gpu-bundle" "$(TARGET)"/wheels/*.whl

# Only the Python part, which needs no other release build.
gpu-bundle-python: wheel
	python3 scripts/gpu_bundle.py --python-only "$(TARGET)/gpu-bundle-python" "$(TARGET)"/wheels/*.whl

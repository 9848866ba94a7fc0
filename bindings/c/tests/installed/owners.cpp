// glshare.hpp, on the host. What was in the first release is tested by api/released/program.cpp.

#include <glshare.hpp>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>

#include <sys/socket.h>
#include <unistd.h>

using namespace std::chrono_literals;
using glshare::Device;
using glshare::Mapping;
using glshare::Object;
using Texel = std::array<unsigned char, 4>;

template <class... Types>
constexpr bool move_only = ((!std::is_copy_constructible_v<Types> && std::is_nothrow_move_constructible_v<Types> &&
                             std::is_nothrow_move_assignable_v<Types> && std::is_nothrow_destructible_v<Types>) && ...);
static_assert(move_only<glshare::Headless, Device, Object, glshare::PingPong, glshare::Step, glshare::Sender,
                        glshare::Receiver, glshare::Draft, Mapping<1>, Mapping<>, glshare::DmaBuf>);

#define CHECK(condition) check_that(__LINE__, #condition, static_cast<bool>(condition))
#define THROWS(code, work) CHECK(status_of([&] { work; }) == GLSHARE_ERROR_##code)

static void check_that(int line, const char *text, bool holds) {
    if (holds) return;
    std::fprintf(stderr, "line %d: %s is false; the last message is \"%s\"\n", line, text, glshare_error_message());
    std::exit(1);
}

template <class Work>
static glshare_status status_of(Work work) {
    try {
        work();
        return GLSHARE_OK;
    } catch (const glshare::Error &error) {
        CHECK(*error.what() && !std::strcmp(error.what(), glshare_error_message()) && error.driver_code() == 0);
        return error.status();
    }
}

static const glshare_desc DOT = glshare::image_desc(1, 1, GLSHARE_FORMAT_RGBA8);

static Texel texel_of(const Object &object) {
    Texel texel{};
    object.download(&texel, sizeof texel);
    return texel;
}

static void an_advance_survives_an_exception(const Device &device) {
    auto frames = device.create_ping_pong_of({glshare::buffer_desc(8), DOT}, 2);
    Object along = device.create(DOT);
    auto burst = glshare::sized<glshare_burst>();
    burst.frames = 2;
    frames.configure(burst);
    CHECK(!frames.fit(1, 1, GLSHARE_KEEP_PICTURE));
    auto count = [&] {
        const auto number = static_cast<unsigned char>(frames.front_at(1).memory<Texel *>()->at(0) + 1);
        *along.memory<Texel *>() = *frames.next_at(1).memory<Texel *>() = {number};
    };
    THROWS(INVALID_ARGUMENT, frames.advance(nullptr, [&] { along.surface(); }, along.overwrite()));
    for (int frame = 0; frame < 3; frame++) frames.advance(nullptr, count, along.overwrite());
    CHECK(texel_of(frames.front_at(1))[0] == 3 && texel_of(along)[0] == 4);
}

// This is how an application holds glshare's classes: they are empty until its window exists.
struct Renderer {
    glshare::Headless context{nullptr};
    Device device;
    Object image;
    glshare::PingPong frames;
    glshare::Ring ring;
    glshare::Step step;
    glshare::Draft draft;
    Mapping<> mapped;
};

static void owners_are_members_that_start_empty() {
    using namespace glshare;
    Renderer first;
    CHECK(!first.context && !first.device && !first.image && !first.frames && !first.ring.sender);
    CHECK(!first.ring.receiver && !first.step && !first.draft && !first.mapped);
    THROWS(INVALID_HANDLE, first.device.create(DOT));

    first.device = Device(Api::Host);
    first.device.set_route(Route::Staged);
    first.image = first.device.create(image_desc(1, 1, Format::Rgba8));
    first.frames = first.device.create_ping_pong(DOT, 2);
    first.ring = first.device.create_ring(Direction::FromGl, {DOT}, Delivery::Latest, 3, nullptr);
    CHECK(first.image.route() == Route::Staged && first.frames.fit(2, 3, Keep::Nothing));
    first.step = first.frames.step(nullptr);
    first.draft = first.ring.sender.acquire();
    first.mapped = Mapping(nullptr, first.image.overwrite());

    Renderer second = std::move(first);
    CHECK(!first.mapped && !first.image && second.mapped && second.step && second.draft);
    *second.image.memory<Texel *>() = {1, 2, 3, 4};
    CHECK(second.image.memory<unsigned long long>() == reinterpret_cast<std::uintptr_t>(second.image.memory()));
    second.mapped = {};
    CHECK((texel_of(second.device.register_texture(second.image.gl_name(), Target::Texture2D)) == Texel{1, 2, 3, 4}));
    const Object borrowed = Object::borrow(second.image.get());
    second.image.reset();
    THROWS(INVALID_HANDLE, borrowed.gl_name());
}

// The counts lie on both sides of the most that a mapping holds without allocating.
static void a_mapping_takes_a_count_at_run_time(const Device &device) {
    for (std::size_t count : {0, 1, 16, 17, 20}) {
        std::vector<Object> images;
        std::vector<glshare::Use> uses;
        while (images.size() < count) uses.push_back(images.emplace_back(device.create(DOT)).overwrite());
        {
            Mapping made(nullptr, uses);
            const Mapping<> moved = std::move(made);
            for (std::size_t at = 0; at < count; at++) {
                *images[at].memory<Texel *>() = {static_cast<unsigned char>(at + 1)};
            }
        }
        for (std::size_t at = 0; at < count; at++) CHECK(texel_of(images[at])[0] == at + 1);
    }
}

static void an_owner_is_destroyed_on_another_thread(const glshare::Headless &context, const Device &device) {
    const auto is_texture = reinterpret_cast<unsigned char (*)(unsigned)>(context.proc_address("glIsTexture"));
    Object image = device.create(DOT), other = device.create(DOT);
    const std::uint32_t name = image.gl_name();
    CHECK(is_texture(name));
    std::thread([moved = std::move(image)]() mutable { moved.reset(); }).join();
    CHECK(texel_of(other) == Texel{} && !is_texture(name));
}

static void const_memory_is_a_source(const Device &device) {
    const std::vector<float> values{0.2f, 0.4f, 0.6f, 1};
    Object image = device.create(DOT);
    Texel bytes{};
    image.copy_from(glshare::layout(values.data(), 16, glshare::Element::F32), nullptr);
    const unsigned long long address = reinterpret_cast<std::uintptr_t>(&bytes);
    image.copy_to(glshare::layout(address, sizeof bytes), nullptr);
    CHECK((bytes == Texel{51, 102, 153, 255}));
}

static void video_and_batches_are_copied(const Device &device) {
    Object image = device.create(DOT);
    std::array<unsigned char, 3> white{235, 128, 128}, frame{};
    auto yuv = glshare::sized<glshare_yuv>();
    yuv.planes[0] = white.data(), yuv.bytes[0] = white.size();
    image.copy_from_yuv(yuv, nullptr);
    yuv.planes[0] = frame.data();
    image.copy_to_yuv(yuv, nullptr);
    CHECK(frame == white);

    std::array<double, 4> values{};
    const auto destination = glshare::layout(values.data(), sizeof values, glshare::Element::F64);
    std::vector copies{glshare::sized<glshare_copy>()};
    copies[0].object = image.get(), copies[0].destination = &destination;
    glshare::copy_all(copies, nullptr);
    CHECK((values == std::array<double, 4>{1, 1, 1, 1}));
}

static void frames_are_imported(const Device &device) {
    unsigned char rows[] = {1, 2, 0, 0, 3, 4};
    auto desc = glshare::frame_desc(2, 2, glshare::Fourcc::R8);
    desc.pitches[0] = 4;
    Object frame = device.import_host(desc, rows, sizeof rows);
    CHECK(frame.frame_desc().pitches[0] == 4 && frame.frame_info().textures[0] == frame.gl_name());
    frame.finish();
    rows[5] = 9;
    frame.refresh();
    {
        Mapping mapped(nullptr, frame.read_write());
        frame.memory<unsigned char *>()[0] = frame.memory<unsigned char *>()[5];
    }
    CHECK(rows[0] == 9);

    frame = device.import_host(desc, std::as_const(rows), sizeof rows);
    THROWS(INVALID_ARGUMENT, Mapping mapped(nullptr, frame.read_write()));
    THROWS(INVALID_ARGUMENT, frame.export_dma_buf());
    THROWS(INVALID_ARGUMENT, device.import_dma_buf(desc, glshare::DmaBuf().fds(), 1));
    THROWS(INVALID_ARGUMENT, device.import_hardware_buffer(nullptr));
    THROWS(INVALID_ARGUMENT, device.import_window_buffer(nullptr));
    THROWS(INVALID_ARGUMENT, device.import_egl_image(nullptr, DOT));

    std::FILE *file = std::tmpfile();
    CHECK(file && write(fileno(file), rows, sizeof rows) == sizeof rows);
    frame = device.import_memfd(desc, fileno(file), glshare::Access::Read);
    std::fclose(file);
    Mapping mapped(nullptr, frame.read());
    CHECK(frame.memory<const unsigned char *>()[4] == 3);
}

static void a_peer_sends_over_a_socket(const Device &device) {
    int sockets[2];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) == 0);
    std::thread worker([&] {
        auto peer = glshare::Peer(sockets[1], glshare::Api::Host, nullptr).route(glshare::Route::Staged);
        glshare::Sender sender = peer.send({DOT}, glshare::Delivery::Fifo, 2);
        auto draft = sender.acquire();
        *sender.texture().memory<Texel *>() = {4, 3, 2, 1};
        draft.finish(7);
    });
    glshare::Receiver receiver = glshare::Peer(sockets[0]).timeout(30s).receive();
    Object shown = device.create(DOT);
    CHECK(receiver.advance() == 7);
    receiver.copy_texture_to(0, shown.gl_name());
    CHECK((texel_of(shown) == Texel{4, 3, 2, 1}));
    worker.join();
    for (int socket : sockets) close(socket);
}

int main() {
    glshare::Headless context;
    Device device(GLSHARE_API_HOST);

    an_advance_survives_an_exception(device);
    owners_are_members_that_start_empty();
    a_mapping_takes_a_count_at_run_time(device);
    an_owner_is_destroyed_on_another_thread(context, device);
    const_memory_is_a_source(device);
    video_and_batches_are_copied(device);
    frames_are_imported(device);
    a_peer_sends_over_a_socket(device);
    std::puts("passed");
}

// glshare.hpp, on the host.

#include <glshare.hpp>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>

using namespace std::chrono_literals;
using glshare::Device;
using glshare::Mapping;
using glshare::Object;
using Texel = std::array<unsigned char, 4>;

template <class... Types>
constexpr bool move_only = ((!std::is_copy_constructible_v<Types> && std::is_nothrow_move_constructible_v<Types> &&
                             std::is_nothrow_move_assignable_v<Types> && std::is_nothrow_destructible_v<Types>) && ...);
static_assert(move_only<glshare::Headless, Device, Object, glshare::PingPong, glshare::Step, glshare::Sender,
                        glshare::Receiver, glshare::Draft>);
static_assert(!std::is_copy_constructible_v<Mapping<1>> && std::is_nothrow_destructible_v<Mapping<1>>);

#define CHECK(condition) check(__LINE__, #condition, condition)
#define THROWS(code, work) CHECK(status_of([&] { work; }) == GLSHARE_ERROR_##code)

static void check(int line, const char *text, bool holds) {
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

static void owners_destroy_once(const Device &device) {
    Object first = device.create(DOT), second = device.create(glshare::buffer_desc(8));
    const Object replaced = Object::borrow(first.get());
    first = std::move(second);
    CHECK(!second.get() && first.describe().bytes == 8);
    CHECK(first.route() == GLSHARE_ROUTE_STAGED && !first.is_zero_copy());
    THROWS(INVALID_HANDLE, replaced.gl_name());
    THROWS(INVALID_HANDLE, second.describe());
    first.resize(glshare::buffer_desc(4));

    Object again = device.register_buffer(first.gl_name());
    again.detach();
    again.attach();
    again.upload("\1\2\3\4", 4);
    CHECK((texel_of(first) == Texel{1, 2, 3, 4}));
}

static void a_mapping_ends_with_its_scope(const Device &device) {
    Object from = device.create(glshare::buffer_desc(4)), to = device.create(DOT);
    from.upload("\5\6\7\10", 4);
    auto copy_and_fail = [&] {
        Mapping mapped(nullptr, from.read(), to.overwrite());
        *to.memory<Texel *>() = *from.memory<const Texel *>();
        THROWS(INVALID_ARGUMENT, to.texture_object());
        to.surface();
    };
    THROWS(INVALID_ARGUMENT, copy_and_fail());
    CHECK((texel_of(device.register_texture(to.gl_name())) == Texel{5, 6, 7, 8}));

    {
        Mapping mapped(nullptr, from.read(), to.read_write());
        to.memory<Texel *>()->at(0) = 9;
        from = device.create(DOT);
    }
    CHECK((texel_of(to) == Texel{9, 6, 7, 8}));

    // One that has ended leaves a later one alone.
    std::optional<Mapping<1>> earlier(std::in_place, nullptr, to.read());
    earlier->unmap();
    Mapping later(nullptr, to.read());
    earlier.reset();
    CHECK(to.memory<Texel *>()->at(0) == 9);
}

static void copies_convert(const Device &device) {
    Object image = device.create(DOT);
    float values[] = {0.2f, 0.4f, 0.6f, 1};
    Texel bytes{};
    image.copy_from(glshare::layout(values, sizeof values, GLSHARE_ELEMENT_F32), nullptr);
    image.copy_to(glshare::layout(&bytes, sizeof bytes), nullptr);
    CHECK((bytes == Texel{51, 102, 153, 255}));

    auto nv12 = glshare::sized<glshare_nv12>();
    nv12.matrix = GLSHARE_YUV_BT709;
    bytes = {235, 128, 128, 0};
    image.copy_from_nv12(glshare::layout(&bytes, sizeof bytes), nv12, nullptr);
    CHECK((texel_of(image) == Texel{255, 255, 255, 255}));
}

static void only_a_finished_step_counts(const Device &device) {
    auto frames = device.create_ping_pong(glshare::buffer_desc(8), 2);
    frames.resize(glshare::buffer_desc(4));
    frames.touch();
    for (int number = 0; number < 6; number++) {
        auto step = frames.step(nullptr);
        *frames.next().memory<Texel *>() = {static_cast<unsigned char>(frames.front().memory<Texel *>()->at(0) + 1)};
        if (number % 2 == 0) step.finish();
    }
    CHECK(texel_of(frames.front())[0] == 3);
}

static void only_a_finished_draft_is_seen(const Device &device) {
    auto ring = device.create_ring(GLSHARE_RING_TO_GL, {DOT}, GLSHARE_DELIVERY_FIFO, 2, nullptr);
    ring.receiver.resize({DOT, glshare::buffer_desc(12)});
    CHECK(!ring.receiver.advance(-1s));
    std::thread worker([sender = std::move(ring.sender)]() mutable {
        for (int number = 0; number < 6; number++) {
            auto draft = number < 3 ? sender.acquire() : sender.acquire(30s).value();
            sender.texture().clear({number / 255.0, 0, 0, 0}, nullptr);
            if (number % 2 == 1) draft.finish(number);
        }
    });
    Object shown = device.create(DOT);
    for (unsigned number = 1; number < 6; number += 2) {
        CHECK((number == 1 ? ring.receiver.advance() : ring.receiver.advance(30s).value()) == number);
        ring.receiver.copy_texture_to(0, shown.gl_name());
        CHECK(texel_of(shown)[0] == number && ring.receiver.buffer().describe().bytes == 12);
    }
    worker.join();
    THROWS(DISCONNECTED, ring.receiver.advance(0s));
}

int main() {
    glshare::Headless context;
    context.make_current();
    Device device(GLSHARE_API_HOST);
    device.set_route(GLSHARE_ROUTE_STAGED);
    auto gl_get_string = reinterpret_cast<const char *(*)(unsigned)>(context.proc_address("glGetString"));
    CHECK(!std::strcmp(device.describe().renderer, gl_get_string(0x1F01)));

    owners_destroy_once(device);
    a_mapping_ends_with_its_scope(device);
    copies_convert(device);
    only_a_finished_step_counts(device);
    only_a_finished_draft_is_seen(device);
    std::puts("passed");
}

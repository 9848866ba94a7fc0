// A short C++ program, which includes glshare.hpp after the macros of the system's headers, as an application does.

#ifdef _WIN32
#include <windows.h>
#else
#include <unistd.h>
#endif

#include <cstdio>

#include <glshare.hpp>

int main() {
    using namespace glshare;
    Headless context;
    PingPong frames = Device(Api::Host).create_ping_pong(image_desc(1, 1, Format::R8), 4);
    const auto count = [&] {
        *frames.next().memory<char *>() = static_cast<char>(*frames.front().memory<char *>() + 1);
    };
    for (int frame = 0; frame < 10; frame++) frames.advance(nullptr, count);

    const Object front = frames.front();
    char drawn = 0;
    front.download(&drawn, 1);
    Mapping<> mapped(nullptr, std::vector<Use>{front.read()});
    std::puts(drawn == 10 && *front.memory<const char *>() == 10 ? "passed" : "the tenth frame is wrong");
}

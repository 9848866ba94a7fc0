// Gives the manual's C++ fragments what they take for granted, so that they can be compiled. package.rs writes the
// files that this includes.

#include <glshare.hpp>

#include "class.inc"

struct Window {
    bool is_open();
    int width(), height();
};
void step(unsigned long long last, unsigned long long next), draw(unsigned texture);

void loop(Window &window, void *stream) {
#include "loop.inc"
}

void peers(int socket, void *stream, const glshare_desc &desc) {
#include "peers.inc"
}

// Gives the manual's C fragments what they take for granted, so that they can be compiled. package.rs writes the files
// that this includes.

#include <glshare.h>

void check(glshare_status status), launch_step(glshare_object front, glshare_object next, void *stream);
void draw(unsigned luma, unsigned chroma);
int camera_fills_the_buffer(void);

void burst(glshare_ping_pong frames, glshare_object front, glshare_object next, void *stream) {
#include "burst.inc"
}

void import(glshare_device device, int fd) {
#include "import.inc"
}

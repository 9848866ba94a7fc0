// A case for the C tests on Windows, in place of their imports and rings between processes.

#include "check.h"

ON_HOST(what_needs_linux_says_so) {
    const Frame source = stamp(1);
    const glshare_frame_desc desc = {
        .size = sizeof desc, .bytes = BYTES, .fourcc = GLSHARE_FOURCC_RGBA, .width = WIDTH, .height = HEIGHT};
    const glshare_peer_desc peer = {.size = sizeof peer};
    glshare_object frame = NULL;
    glshare_ring ring = NULL;
    FAILS(glshare_import_host(rig.device, &desc, &source, GLSHARE_ACCESS_READ, &frame), UNSUPPORTED, "only on Linux");
    FAILS(glshare_peer_receive(3, &peer, &ring), UNSUPPORTED, "only on Linux");
    CHECK(!frame && !ring);
}

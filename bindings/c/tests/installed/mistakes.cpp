// Mistakes that the compiler must report. Each line that is marked must draw a warning or an error, and no other may.

#include <glshare.hpp>

using namespace glshare;

void mistakes(Device &device, Object &image, PingPong &frames, Sender &sender, const float *constant) {
    Mapping(nullptr, image.read());                                             // reported
    Mapping<>(nullptr, std::vector<Use>{image.read()});                         // reported
    frames.step(nullptr);                                                       // reported
    sender.acquire();                                                           // reported
    image_desc(Format::Rgba8, 640, 480);                                        // reported
    frames.fit(Keep::Picture, 640, 480);                                        // reported
    device.set_route(Api::Cuda);                                                // reported
    device.create_ring(Delivery::Fifo, {}, Direction::ToGl, 2, nullptr);        // reported
    device.create_ring(Direction::ToGl, {}, 2, Delivery::Fifo, nullptr);        // reported
    image.copy_to(layout(constant, 4), nullptr);                                // reported
    image.copy_from(layout(constant, 4), nullptr);
    Mapping kept(nullptr, image.read());
}

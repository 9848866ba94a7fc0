// Objects, and batch maps.

#include "check.h"

ON_EVERY_ROUTE(new_objects_are_zeroed_and_describe_themselves) {
    glshare_object image = create(&IMAGE), buffer = create(&BUFFER);
    glshare_desc found = {.size = sizeof found};
    glshare_desc wanted = {sizeof wanted, BYTES, GL_TEXTURE_2D, GL_RGBA8, WIDTH, HEIGHT, 1, 1};
    OK(glshare_object_describe(image, &found));
    SAME(&found, &wanted, sizeof found);
    OK(glshare_object_describe(buffer, &found));
    SAME(&found, &BUFFER, sizeof found);
    HOLDS(gl_read(image), 0);
    HOLDS(gl_read(buffer), 0);

    uint32_t route = 99, names[] = {name_of(image), name_of(buffer)};
    int32_t zero_copy = 99;
    OK(glshare_object_route(image, &route, NULL));
    OK(glshare_object_route(image, NULL, &zero_copy));
    EQUAL(route, rig.route);
    EQUAL(zero_copy, rig.route != GLSHARE_ROUTE_STAGED);

    OK(glshare_object_destroy(image));
    OK(glshare_object_destroy(buffer));
    CHECK(!call.glIsTexture(names[0]) && !call.glIsBuffer(names[1]));
}

ON_EVERY_ROUTE(a_batch_carries_frames_both_ways) {
    glshare_object batch[] = {create(&IMAGE), create(&BUFFER), create(&IMAGE), create(&BUFFER)};
    const uint32_t accesses[] = {GLSHARE_ACCESS_READ, GLSHARE_ACCESS_READ_WRITE, GLSHARE_ACCESS_OVERWRITE,
                                 GLSHARE_ACCESS_OVERWRITE};
    for (uint32_t number = 10; number <= 30; number += 10) {
        gl_write(batch[0], stamp(number));
        upload(batch[1], stamp(number + 1));
        OK(glshare_map(batch, accesses, 4, rig.stream));
        device_write(batch[2], device_read(batch[1]));
        device_write(batch[3], device_read(batch[0]));
        device_write(batch[1], stamp(number + 2));
        OK(glshare_unmap(batch, 4));
        HOLDS(download(batch[0]), number);
        HOLDS(download(batch[1]), number + 2);
        HOLDS(gl_read(batch[2]), number + 1);
        HOLDS(gl_read(batch[3]), number);
    }
    for (int index = 0; index < 4; index++) OK(glshare_object_destroy(batch[index]));
}

ON_EVERY_ROUTE(registered_names_stay_the_apps_own) {
    Frame frames[] = {stamp(1), stamp(2), stamp(3)};
    unsigned texture = gl_texture_new(&frames[0]), buffer = gl_buffer_new(frames, sizeof frames);
    glshare_object batch[2];
    OK(glshare_register_texture(rig.device, texture, GL_TEXTURE_2D, &IMAGE, &batch[0]));
    OK(glshare_register_buffer(rig.device, buffer, BYTES, BYTES, &batch[1]));
    EQUAL(name_of(batch[0]), texture);
    EQUAL(name_of(batch[1]), buffer);

    OK(glshare_map(batch, NULL, 2, rig.stream));
    HOLDS(device_read(batch[0]), 1);
    HOLDS(device_read(batch[1]), 2);
    device_write(batch[0], stamp(4));
    device_write(batch[1], stamp(5));
    OK(glshare_unmap(batch, 2));
    OK(glshare_object_destroy(batch[0]));
    OK(glshare_object_destroy(batch[1]));

    // Both are still bound.
    call.glGetBufferSubData(GL_ARRAY_BUFFER, 0, sizeof frames, frames);
    HOLDS(frames[0], 1);
    HOLDS(frames[1], 5);
    HOLDS(frames[2], 3);
    call.glGetTexImage(GL_TEXTURE_2D, 0, GL_RGBA, GL_UNSIGNED_BYTE, frames);
    HOLDS(frames[0], 4);
    call.glDeleteTextures(1, &texture);
    call.glDeleteBuffers(1, &buffer);
}

ON_EVERY_ROUTE(objects_take_a_new_size) {
    glshare_desc small = IMAGE;
    small.width = 2;
    unsigned name = gl_buffer_new("four", 4);
    glshare_object batch[] = {create(&small), NULL};
    OK(glshare_register_buffer(rig.device, name, 0, 0, &batch[1]));
    FAILS(glshare_object_resize(batch[0], &BUFFER), INVALID_ARGUMENT, "cannot become");
    FAILS(glshare_object_resize(batch[1], &BUFFER), INVALID_ARGUMENT, "the app's own");
    FAILS(glshare_object_detach(batch[0]), INVALID_ARGUMENT, "the library made");

    Frame frame = stamp(6);
    OK(glshare_object_resize(batch[0], &IMAGE));
    OK(glshare_object_detach(batch[1]));
    call.glBufferData(GL_ARRAY_BUFFER, BYTES, &frame, GL_DYNAMIC_DRAW);
    FAILS(glshare_map(batch, NULL, 2, rig.stream), OBJECT_CHANGED, "");
    OK(glshare_object_attach(batch[1]));

    OK(glshare_map(batch, NULL, 2, rig.stream));
    HOLDS(device_read(batch[0]), 0);
    device_write(batch[0], device_read(batch[1]));
    OK(glshare_unmap(batch, 2));
    HOLDS(gl_read(batch[0]), 6);
    OK(glshare_object_destroy(batch[0]));
    OK(glshare_object_destroy(batch[1]));
    call.glDeleteBuffers(1, &name);
}

ON_EVERY_ROUTE(a_misused_map_is_refused_and_changes_nothing) {
    glshare_object image = create(&IMAGE), buffer = create(&BUFFER);
    glshare_object both[] = {buffer, image}, twice[] = {image, buffer, image};
    Frame frame = stamp(1);
    void *memory;
    FAILS(glshare_unmap(&image, 1), INVALID_ARGUMENT, "not mapped");
    FAILS(glshare_map(twice, NULL, 3, rig.stream), INVALID_ARGUMENT, "twice");
    FAILS(glshare_map(both, ((const uint32_t[]){GLSHARE_ACCESS_READ, 7}), 2, rig.stream), INVALID_ARGUMENT, "ACCESS");
    FAILS(glshare_object_memory(image, 0, &memory), INVALID_ARGUMENT, "not mapped");

    OK(glshare_map(&image, NULL, 1, rig.stream));
    device_write(image, stamp(2));
    FAILS(glshare_map(both, NULL, 2, rig.stream), STILL_MAPPED, "is mapped");
    FAILS(glshare_object_memory(buffer, 0, &memory), INVALID_ARGUMENT, "not mapped");
    FAILS(glshare_unmap(both, 2), INVALID_ARGUMENT, "not mapped");
    FAILS(glshare_upload(image, 0, &frame, BYTES), STILL_MAPPED, "is mapped");
    FAILS(glshare_download(image, 0, &frame, BYTES), STILL_MAPPED, "is mapped");
    FAILS(glshare_object_resize(image, &IMAGE), STILL_MAPPED, "is mapped");
    FAILS(glshare_object_memory(image, 1, &memory), INVALID_ARGUMENT, "level");

    // Two batches can go back as one.
    OK(glshare_map(&buffer, NULL, 1, rig.stream));
    device_write(buffer, stamp(3));
    OK(glshare_unmap(both, 2));
    FAILS(glshare_unmap(both, 2), INVALID_ARGUMENT, "not mapped");
    HOLDS(download(image), 2);
    HOLDS(download(buffer), 3);
    OK(glshare_object_destroy(image));
    OK(glshare_object_destroy(buffer));
}

ON_HOST(levels_and_layers_are_tightly_packed) {
    glshare_desc desc = {sizeof desc, 0, GLSHARE_TARGET_CUBE_MAP, GLSHARE_FORMAT_R8, 4, 4, 0, 2};
    glshare_object cube = create(&desc);
    OK(glshare_object_describe(cube, &desc));
    EQUAL(desc.depth, 6);
    EQUAL(desc.bytes, 6 * (16 + 4));

    Frame frame = stamp(1), found;
    void *memory;
    FAILS(glshare_upload(cube, 1, &frame, 23), INVALID_ARGUMENT, "23");
    OK(glshare_upload(cube, 1, &frame, 24));
    OK(glshare_map(&cube, NULL, 1, NULL));
    OK(glshare_object_memory(cube, 1, &memory));
    SAME(memory, &frame, 24);
    OK(glshare_unmap(&cube, 1));
    OK(glshare_download(cube, 1, &found, 24));
    SAME(&found, &frame, 24);
    OK(glshare_object_destroy(cube));
}

ON_HOST(a_name_that_is_not_what_it_was_said_to_be_is_refused) {
    glshare_desc wider = IMAGE;
    wider.width++;
    unsigned texture = gl_texture_new(NULL), buffer = gl_buffer_new(NULL, BYTES);
    glshare_object object;
    FAILS(glshare_register_buffer(rig.device, 98765, 0, 0, &object), INVALID_OBJECT, "98765");
    FAILS(glshare_register_buffer(rig.device, buffer, 4, BYTES, &object), INVALID_ARGUMENT, "");
    FAILS(glshare_register_buffer(rig.device, buffer, 4, SIZE_MAX, &object), INVALID_ARGUMENT, "");
    FAILS(glshare_register_texture(rig.device, texture, GLSHARE_TARGET_3D, NULL, &object), INVALID_OBJECT, "");
    FAILS(glshare_register_texture(rig.device, texture, GL_ARRAY_BUFFER, NULL, &object), INVALID_ARGUMENT, "buffer");
    FAILS(glshare_register_texture(rig.device, texture, 0, &wider, &object), INVALID_OBJECT, "14");

    OK(glshare_register_texture(rig.device, texture, 0, NULL, &object));
    call.glDeleteTextures(1, &texture);
    FAILS(glshare_map(&object, NULL, 1, NULL), OBJECT_CHANGED, "deleted");
    OK(glshare_object_destroy(object));
    call.glDeleteBuffers(1, &buffer);
}

ON_HOST(a_route_that_the_device_lacks_is_an_error) {
    glshare_object object;
    unsigned long long handle;
    FAILS(glshare_device_set_route(rig.device, 99), INVALID_ARGUMENT, "GLSHARE_ROUTE_");
    OK(glshare_device_set_route(rig.device, GLSHARE_ROUTE_ZERO_COPY));
    FAILS(glshare_object_create(rig.device, &IMAGE, &object), UNSUPPORTED, "zero copy");
    OK(glshare_device_set_route(rig.device, GLSHARE_ROUTE_AUTO));
    object = create(&IMAGE);
    OK(glshare_map(&object, NULL, 1, NULL));
    FAILS(glshare_object_surface(object, 0, &handle), INVALID_ARGUMENT, "CUDA");
    FAILS(glshare_object_texture_object(object, 0, NULL, &handle), INVALID_ARGUMENT, "CUDA");
    OK(glshare_object_destroy(object));
}

// A GLFW window that draws a texture with points over it. This is ordinary GL, and has nothing of glshare's.

#pragma once

#include <algorithm>
#include <stdexcept>
#include <string>

#define GLFW_INCLUDE_NONE
#include <GLFW/glfw3.h>

// Calls a GL function by its name. With a loader such as glad, call the functions directly.
template <class Result = void, class... Arguments>
Result gl(const char *name, Arguments... arguments) {
    return reinterpret_cast<Result (*)(Arguments...)>(glfwGetProcAddress(name))(arguments...);
}

class Window {
public:
    explicit Window(const char *title) {
        if (!glfwInit()) fail();
        glfwWindowHint(GLFW_CONTEXT_VERSION_MAJOR, 4);
        glfwWindowHint(GLFW_CONTEXT_VERSION_MINOR, 1);
        glfwWindowHint(GLFW_OPENGL_PROFILE, GLFW_OPENGL_CORE_PROFILE);
        window_ = glfwCreateWindow(960, 540, title, nullptr, nullptr);
        if (!window_) fail();
        glfwMakeContextCurrent(window_);
        // With 1, the loop waits for the screen. It is then slow enough that every burst is one frame long.
        glfwSwapInterval(0);

        const char *place = "#version 410\n"
                            "layout(location = 0) in vec4 at;"
                            "out gl_PerVertex { vec4 gl_Position; };"
                            "void main() { gl_Position = at; }";
        const char *paint = "#version 410\n"
                            "out vec4 colour;"
                            "void main() { colour = vec4(1); }";
        unsigned pipeline, vertex_array, framebuffer;
        gl("glGenProgramPipelines", 1, &pipeline);
        gl("glBindProgramPipeline", pipeline);
        gl("glUseProgramStages", pipeline, VERTEX_BIT, gl<unsigned>("glCreateShaderProgramv", VERTEX, 1, &place));
        gl("glUseProgramStages", pipeline, FRAGMENT_BIT, gl<unsigned>("glCreateShaderProgramv", FRAGMENT, 1, &paint));
        gl("glGenVertexArrays", 1, &vertex_array);
        gl("glBindVertexArray", vertex_array);
        gl("glEnableVertexAttribArray", 0);
        gl("glGenFramebuffers", 1, &framebuffer);
        gl("glBindFramebuffer", READ_FRAMEBUFFER, framebuffer);
    }
    Window(const Window &) = delete;
    Window &operator=(const Window &) = delete;
    ~Window() { glfwTerminate(); }

    // Begins a frame.
    bool is_open() {
        glfwPollEvents();
        glfwGetFramebufferSize(window_, &width_, &height_);
        // The time is averaged, because the frames of a burst take unequal times.
        const double now = glfwGetTime();
        seconds_per_frame_ += (std::min(now - began_, 0.1) - seconds_per_frame_) / 32;
        began_ = now;
        return !glfwWindowShouldClose(window_);
    }

    int width() const { return width_; }
    int height() const { return height_; }
    float seconds_per_frame() const { return static_cast<float>(seconds_per_frame_); }

    // The texture has the window's size, and each point in the buffer is two floats.
    void draw(unsigned texture, unsigned points, int count) const {
        gl("glViewport", 0, 0, width_, height_);
        gl("glFramebufferTexture", READ_FRAMEBUFFER, COLOR_ATTACHMENT0, texture, 0);
        gl("glBlitFramebuffer", 0, 0, width_, height_, 0, 0, width_, height_, COLOR_BUFFER_BIT, NEAREST);
        gl("glBindBuffer", ARRAY_BUFFER, points);
        gl("glVertexAttribPointer", 0, 2, FLOAT32, false, 0, static_cast<void *>(nullptr));
        gl("glDrawArrays", POINT_LIST, 0, count);
        glfwSwapBuffers(window_);
    }

private:
    enum : unsigned {
        POINT_LIST = 0,
        VERTEX_BIT = 1,
        FRAGMENT_BIT = 2,
        FLOAT32 = 0x1406,
        NEAREST = 0x2600,
        COLOR_BUFFER_BIT = 0x4000,
        ARRAY_BUFFER = 0x8892,
        FRAGMENT = 0x8B30,
        VERTEX = 0x8B31,
        READ_FRAMEBUFFER = 0x8CA8,
        COLOR_ATTACHMENT0 = 0x8CE0,
    };

    [[noreturn]] static void fail() {
        const char *cause = nullptr;
        glfwGetError(&cause);
        throw std::runtime_error(std::string("there is no window: ") + (cause ? cause : "GLFW gives no cause"));
    }

    GLFWwindow *window_ = nullptr;
    int width_ = 0, height_ = 0;
    double began_ = 0, seconds_per_frame_ = 0;
};

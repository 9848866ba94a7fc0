// The kernel of the path_tracer example: balls under a low sun.

struct Vec {
    float x, y, z;
};

static __device__ Vec operator+(Vec a, Vec b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
static __device__ Vec operator-(Vec a, Vec b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
static __device__ Vec operator*(Vec a, Vec b) { return {a.x * b.x, a.y * b.y, a.z * b.z}; }
static __device__ Vec operator*(Vec a, float b) { return {a.x * b, a.y * b, a.z * b}; }
static __device__ float dot(Vec a, Vec b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
static __device__ Vec unit(Vec a) { return a * (1.0f / sqrtf(dot(a, a))); }

enum Finish : unsigned { TILES, PAINT, METAL, GLASS };

struct Ball {
    Vec centre;
    float radius;
    Vec colour;
    Finish finish;
};

struct Dice {
    unsigned state;

    // From 0 to 1, by the PCG generator.
    __device__ float roll() {
        state = state * 747796405u + 2891336453u;
        unsigned word = ((state >> ((state >> 28) + 4)) ^ state) * 277803737u;
        return (((word >> 22) ^ word) >> 8) / 16777216.0f;
    }

    // A point within the unit sphere.
    __device__ Vec point() {
        for (;;) {
            Vec point = Vec{roll(), roll(), roll()} * 2.0f - Vec{1.0f, 1.0f, 1.0f};
            if (dot(point, point) < 1.0f) return point;
        }
    }
};

// The first ball along a ray, or null.
static __device__ const Ball *hit(const Ball *balls, int count, Vec from, Vec along, float &distance) {
    const Ball *first = nullptr;
    distance = 1e30f;
    for (const Ball *ball = balls; ball < balls + count; ball++) {
        Vec offset = ball->centre - from;
        float middle = dot(offset, along), square = middle * middle - dot(offset, offset) + ball->radius * ball->radius;
        if (square < 0.0f) continue;
        float half = sqrtf(square), at = middle - half > 0.003f ? middle - half : middle + half;
        if (at > 0.003f && at < distance) distance = at, first = ball;
    }
    return first;
}

// The light that one random path brings back.
static __device__ Vec follow(const Ball *balls, int count, Vec from, Vec along, Dice &dice) {
    const Vec SUN = {-0.72f, 0.66f, 0.21f};
    Vec light = {0.0f, 0.0f, 0.0f}, filter = {1.0f, 1.0f, 1.0f};
    for (int bounce = 0; bounce < 8; bounce++) {
        float distance;
        const Ball *ball = hit(balls, count, from, along, distance);
        if (!ball) {
            float low = 1.0f - fmaxf(along.y, 0.0f), glow = fmaxf(dot(along, SUN) - 0.95f, 0.0f) * 80.0f;
            return light + filter * (Vec{0.1f, 0.22f, 0.55f} + Vec{1.0f, 0.55f, 0.1f} * (low * low * low * low + glow));
        }
        from = from + along * distance;
        Vec normal = unit(from - ball->centre);
        bool inside = dot(normal, along) > 0.0f;
        if (inside) normal = normal * -1.0f;
        float cosine = -dot(normal, along), grazing = 1.0f - cosine;
        float gloss = 0.04f + 0.96f * (grazing * grazing * grazing * grazing * grazing);

        if (ball->finish == METAL || (ball->finish != TILES && dice.roll() < gloss)) {
            if (ball->finish == METAL) filter = filter * ball->colour;
            along = along + normal * (2.0f * cosine);
        } else if (ball->finish == GLASS) {
            float ratio = inside ? 1.5f : 1.0f / 1.5f;
            float through = sqrtf(fmaxf(1.0f - ratio * ratio * (1.0f - cosine * cosine), 0.0f));
            filter = filter * ball->colour;
            along = along * ratio + normal * (ratio * cosine - through);
        } else {
            bool dark = ball->finish == TILES && int(floorf(from.x + from.z) + floorf(from.x - from.z)) & 1;
            filter = filter * ball->colour * (dark ? 0.5f : 1.0f);
            Vec to_sun = unit(SUN + dice.point() * 0.1f);
            if (!hit(balls, count, from, to_sun, distance))
                light = light + filter * Vec{2.0f, 1.6f, 1.1f} * fmaxf(dot(normal, to_sun), 0.0f);
            along = normal * 1.001f + unit(dice.point());
        }
        along = unit(along);
    }
    return light;
}

// Takes samples `done` to `done + samples` of each pixel into its running mean, and shows that in `image`.
extern "C" __global__ void trace(const Ball *balls, int count, Vec *means, cudaSurfaceObject_t image, int width,
                                 int height, unsigned done, unsigned samples) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;

    unsigned index = y * width + x;
    Vec mean = means[index];
    for (unsigned sample = done; sample < done + samples; sample++) {
        Dice dice = {(index * 0x9e3779b9u) ^ (sample * 0x85ebca6bu)};
        // The eye is anywhere in a lens, which is focused on the plane z = 0.
        Vec target = Vec{x + dice.roll() - 0.5f * width, y + dice.roll() - 0.5f * height, 0.0f} * (4.0f / height);
        Vec eye = Vec{0.0f, 2.2f, 9.0f} + dice.point() * 0.08f;
        Vec light = follow(balls, count, eye, unit(target + Vec{0.0f, 0.7f, 0.0f} - eye), dice);
        mean = mean + (light - mean) * (1.0f / (sample + 1));
    }
    means[index] = mean;
    auto byte = [](float light) { return 255.0f * sqrtf(fminf(fmaxf(light, 0.0f), 1.0f)) + 0.5f; };
    surf2Dwrite(make_uchar4(byte(mean.x), byte(mean.y), byte(mean.z), 255), image, 4 * x, y);
}

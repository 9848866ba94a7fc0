// For tests: what a user's kernel finds through surfaces and texture objects.

enum Geometry : unsigned { FLAT, VOLUME, LAYERS, CUBE };

// An access outside the surface is dropped, so that a wrongly mapped image fails its own test and not the context.
template <class Texel>
static __device__ void move_texel(cudaSurfaceObject_t surface, Texel *texel, unsigned geometry, bool write, int x, int y, int z) {
    const cudaSurfaceBoundaryMode zero = cudaBoundaryModeZero;
    x *= sizeof(Texel);
    if (write) {
        if (geometry == FLAT) surf2Dwrite(*texel, surface, x, y, zero);
        else if (geometry == VOLUME) surf3Dwrite(*texel, surface, x, y, z, zero);
        else if (geometry == LAYERS) surf2DLayeredwrite(*texel, surface, x, y, z, zero);
        else surfCubemapwrite(*texel, surface, x, y, z, zero);
    } else {
        if (geometry == FLAT) *texel = surf2Dread<Texel>(surface, x, y, zero);
        else if (geometry == VOLUME) *texel = surf3Dread<Texel>(surface, x, y, z, zero);
        else if (geometry == LAYERS) *texel = surf2DLayeredread<Texel>(surface, x, y, z, zero);
        else *texel = surfCubemapread<Texel>(surface, x, y, z, zero);
    }
}

// Moves a level's bytes from or to tightly packed memory. The grid is one block deep for each layer.
extern "C" __global__ void probe_surface(cudaSurfaceObject_t surface, char *memory, unsigned width, unsigned height,
                                         unsigned texel_size, unsigned geometry, unsigned write) {
    unsigned x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y, z = blockIdx.z;
    if (x >= width || y >= height) return;
    char *at = memory + ((z * height + y) * width + x) * texel_size;
    if (texel_size == 1) move_texel(surface, (unsigned char *)at, geometry, write, x, y, z);
    else if (texel_size == 2) move_texel(surface, (unsigned short *)at, geometry, write, x, y, z);
    else if (texel_size == 4) move_texel(surface, (unsigned *)at, geometry, write, x, y, z);
    else if (texel_size == 8) move_texel(surface, (uint2 *)at, geometry, write, x, y, z);
    else move_texel(surface, (uint4 *)at, geometry, write, x, y, z);
}

enum Fetch : unsigned { FETCH_2D, FETCH_LOD, FETCH_3D, FETCH_LAYER, FETCH_CUBE, FETCH_UNSIGNED, FETCH_SIGNED };

// Replaces each point with the sample there, one for each block. Its z is the level or layer where there is one.
extern "C" __global__ void probe_texture(cudaTextureObject_t texture, float4 *points, unsigned fetch) {
    float4 &p = points[blockIdx.x];
    if (fetch == FETCH_2D) p = tex2D<float4>(texture, p.x, p.y);
    else if (fetch == FETCH_LOD) p = tex2DLod<float4>(texture, p.x, p.y, p.z);
    else if (fetch == FETCH_3D) p = tex3D<float4>(texture, p.x, p.y, p.z);
    else if (fetch == FETCH_LAYER) p = tex2DLayered<float4>(texture, p.x, p.y, int(p.z));
    else if (fetch == FETCH_CUBE) p = texCubemap<float4>(texture, p.x, p.y, p.z);
    else if (fetch == FETCH_UNSIGNED) {
        uint4 texel = tex2D<uint4>(texture, p.x, p.y);
        p = make_float4(texel.x, texel.y, texel.z, texel.w);
    } else {
        int4 texel = tex2D<int4>(texture, p.x, p.y);
        p = make_float4(texel.x, texel.y, texel.z, texel.w);
    }
}

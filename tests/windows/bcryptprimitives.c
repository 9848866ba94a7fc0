// Rust's standard library takes its random numbers from this DLL, which Wine 8 lacks.

#include <windows.h>

// This is the exported name of RtlGenRandom.
BOOLEAN NTAPI SystemFunction036(PVOID bytes, ULONG count);

__declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE bytes, SIZE_T count) {
    return count <= MAXDWORD && SystemFunction036(bytes, (ULONG)count);
}

// The addresses that locks give out. They come from one reserved range, so that a fault in it is known for a misuse.
#include "ledger.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static const size_t RANGE = (size_t)1 << 32;
static uint8_t *range;
static size_t page, used;
static atomic_bool misused;
static struct sigaction previous;

static void on_fault(int signal, siginfo_t *info, void *context) {
    (void)context;
    size_t offset = (uintptr_t)info->si_addr - (uintptr_t)range;
    if (offset < RANGE) {
        misused = true;
        mprotect(range + offset / page * page, page, PROT_READ | PROT_WRITE);
    } else {
        sigaction(signal, &previous, NULL);
    }
}

// LLVM installs a handler of its own when it first compiles, so this is done again at every lock and unlock.
static void watch(void) {
    struct sigaction ours = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK}, found;
    sigaction(SIGSEGV, &ours, &found);
    if (found.sa_sigaction != on_fault) previous = found;
}

uint8_t *lend_pages(const uint8_t *contents, size_t size, bool writable) {
    if (!range) {
        page = sysconf(_SC_PAGESIZE);
        range = mmap(NULL, RANGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    }
    if (range == MAP_FAILED || used + size + page > RANGE) abort();
    uint8_t *pages = range + used;
    used += size + page;
    mprotect(pages, size, PROT_READ | PROT_WRITE);
    memcpy(pages, contents, size);
    if (!writable) mprotect(pages, size, PROT_READ);
    watch();
    return pages;
}

void retire_pages(uint8_t *pages, size_t size) {
    madvise(pages, size, MADV_DONTNEED);
    mprotect(pages, size, PROT_NONE);
    watch();
}

bool pages_were_misused(void) { return atomic_exchange(&misused, false); }

/* Counts the allocations and locks of a LADSPA library, and the blocks it keeps once unloaded. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <ladspa.h>
#include <pthread.h>
#include <stdio.h>

void* __libc_memalign(size_t alignment, size_t size);
void* __libc_calloc(size_t count, size_t size);
void* __libc_realloc(void* block, size_t size);
void __libc_free(void* block);

static long calls, blocks;

static void* counted(void* block) {
  ++calls, ++blocks;
  return block;
}
void* malloc(size_t size) { return counted(__libc_memalign(16, size)); }
void* calloc(size_t count, size_t size) { return counted(__libc_calloc(count, size)); }
void* realloc(void* block, size_t size) {
  if (block) --blocks;
  return counted(__libc_realloc(block, size));
}
void* aligned_alloc(size_t align, size_t size) { return counted(__libc_memalign(align, size)); }
int posix_memalign(void** block, size_t align, size_t size) {
  return (*block = aligned_alloc(align, size)) ? 0 : ENOMEM;
}
void free(void* block) {
  if (block) ++calls, --blocks;
  __libc_free(block);
}
/* There is one thread, so nothing needs to be locked. */
int pthread_mutex_lock(pthread_mutex_t* mutex) { return ++calls, 0; }
int pthread_mutex_unlock(pthread_mutex_t* mutex) { return 0; }

enum { kLoads = 8 };
static long in_instantiate, in_run;

static void load_and_run(const char* path, unsigned long rate) {
  static float audio[2][10000], controls[6];
  void* library = dlopen(path, RTLD_NOW);
  const LADSPA_Descriptor* stereo =
      ((LADSPA_Descriptor_Function)dlsym(library, "ladspa_descriptor"))(3);
  calls = 0;
  LADSPA_Handle handle = stereo->instantiate(stereo, rate);
  in_instantiate += calls;

  calls = 0;
  for (int port = 0; port < 10; ++port) {
    stereo->connect_port(handle, port, port < 4 ? audio[port % 2] : &controls[port - 4]);
  }
  for (unsigned long frames = 1; frames <= 10000; frames *= 10) {
    for (int i = 0; i < 10000; ++i) audio[0][i] = audio[1][i] = (i * 37 % 101 - 50) / 500.0f;
    controls[0] += 10, controls[1] += 0.01f;
    for (int toggle = 3; toggle < 6; ++toggle) controls[toggle] = !controls[toggle];
    stereo->run(handle, frames);
    if (frames == 100) stereo->activate(handle);
  }
  in_run += calls;
  stereo->cleanup(handle);
  dlclose(library);
}

int main(int argc, char** argv) {
  load_and_run(argv[1], 48000); /* The C++ runtime comes with it, and stays. */
  const long before = blocks;
  for (int i = 0; i < kLoads; ++i) load_and_run(argv[1], i % 2 ? 48000 : 44100);
  /* The loader's own blocks come and go by a few, which rounds to none. */
  const long kept = (blocks - before) / kLoads;
  printf("instantiate %ld\nrun %ld\nkept %ld\n", in_instantiate, in_run, kept);
  return 0;
}

// The programs link mimalloc, whose own `new` aborts when memory runs out. This one behaves as the standard says.
#include <mimalloc.h>

#include <new>

void* operator new(std::size_t size) {
    for (;;) {
        if (void* memory = mi_malloc(size)) return memory;
        const std::new_handler handler = std::get_new_handler();
        if (handler == nullptr) throw std::bad_alloc();
        handler();
    }
}

void operator delete(void* memory) noexcept {
    mi_free(memory);
}

void operator delete(void* memory, std::size_t /*size*/) noexcept {
    mi_free(memory);
}

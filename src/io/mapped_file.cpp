#include "src/io/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "src/io/files.h"

namespace tidemark {

MappedFile::MappedFile(const std::filesystem::path& file) : size_(sizeOfFile(file)) {
    const int descriptor = open(file.c_str(), O_RDONLY | O_CLOEXEC);
    address_ = descriptor < 0 ? MAP_FAILED : mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, descriptor, 0);
    const int error = errno;
    if (descriptor >= 0) close(descriptor);
    if (address_ == MAP_FAILED) refuse("cannot be read: {}", std::generic_category().message(error));
}

MappedFile::~MappedFile() {
    munmap(address_, size_);
}

}  // namespace tidemark
